#compdef loopscope
# Zsh completion for loopscope. Commands, options and lessons are asked of the program, so they cannot go stale.

local program=${~words[1]} dashes=${words[(i)--]}
local -a found

if ((dashes < CURRENT)); then
  # What follows is another program's command line.
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
elif ((CURRENT == 2)) || [[ $words[2] == help ]]; then
  found=(${(f)"$($program --help | sed -n 's/^  \([a-z]\+\)  \+/\1:/p')"})
  _describe command found
elif [[ $PREFIX == -* ]]; then
  found=(${(f)"$($program $words[2] --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\)[^ ]* \+/\2:/p')"})
  _describe option found
elif [[ $words[CURRENT-1] == (-p|--pid) ]]; then
  _pids
elif [[ $words[CURRENT-1] == --runtime ]]; then
  compadd node python
elif [[ $words[2] == export && $words[CURRENT-1] == (-f|--format) ]]; then
  compadd $($program export --help | sed -n 's/.*--format=FORMAT *//p' | sed 's/,\| or / /g')
else
  if [[ $words[2] == learn ]]; then
    found=(${(f)"$($program learn --list | sed -n 's/^ \+[0-9]\+  \([a-z]\+\) \+/\1:/p')"})
    _describe lesson found
  fi
  _files
fi
