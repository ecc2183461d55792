# Bash completion for loopscope. Commands, options and lessons are asked of the program, so they cannot go stale.
_loopscope() {
  local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]} words=
  local previous=${COMP_WORDS[COMP_CWORD - 1]}
  if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    # What follows is another program's command line.
    [[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  elif ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    words="$("$program" --help | sed -n 's/^  \([a-z]\+\)  .*/\1/p') --help --version"
  elif [[ $word == -* ]]; then
    words=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
  elif [[ $previous == -p || $previous == --pid ]]; then
    words=$(cd /proc && echo [0-9]*)
  elif [[ $previous == --runtime ]]; then
    words='node python'
  elif [[ $command == export && ($previous == -f || $previous == --format) ]]; then
    words=$("$program" export --help | sed -n 's/.*--format=FORMAT *//p' | sed 's/,\| or / /g')
  elif [[ $command == learn && $previous != -o && $previous != --output ]]; then
    words=$("$program" learn --list | awk '$1 ~ /^[0-9]+$/ { print $2 }')
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -W "$words" -f -- "$word")
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _loopscope loopscope
