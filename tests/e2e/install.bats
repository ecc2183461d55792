#!/usr/bin/env bats
# Everything goes into scratch folders or a private mount namespace, so the machine is left as it was.
# shellcheck disable=SC2016
load common

# Packages are made of the ordinary build, whichever is under test.
in_checkout() { env -u MAKEFLAGS -u MAKELEVEL -u SANITIZE -u BUILD make -s -C "$ROOT" "$@"; }

# Writes a script that uses an installed loopscope as its user would.
write_tour() {
  cat >app.c <<'END'
#include <loopscope.h>
int main(void) { loopscope_counter("answer", 42); }
END
  cat >tour <<'END'
set -eux -o pipefail
loopscope record -o stall.loopscope -- node -e 'setImmediate(function hog() { for (const end = Date.now() + 300; Date.now() < end;); })'
loopscope report --json stall.loopscope | jq -e '.stalls[0].phase == "check"'
loopscope learn --print order | grep 'From the immediates queue, in the check phase'
loopscope learn --print phases | grep 'From the closing queue, in the closing phase'
cc app.c $(pkg-config --cflags --libs loopscope) -o app
./app
loopscope record -o app.loopscope -- ./app
loopscope sql app.loopscope 'SELECT * FROM annotations' | grep answer
man loopscope | grep -e --predict
END
  AS_USER=(env "HOME=$SCRATCH")
  ((EUID != 0)) || AS_USER+=(setpriv --reuid 65534 --regid 65534 --clear-groups)
}

@test "installed from a clone that is then removed, it traces, reports, teaches and links" {
  git clone -q "file://$ROOT" clone
  local prefix=$SCRATCH/prefix
  (umask 077 && ROOT=clone HOME=$SCRATCH in_checkout install 'PREFIX=~/prefix' CFLAGS=-O0)
  rm -rf clone
  write_tour
  PATH=$prefix/bin:${PATH//$BUILD:/} PKG_CONFIG_PATH=$prefix/lib/pkgconfig "${AS_USER[@]}" bash tour
}

@test "DESTDIR stages the files, and uninstall removes those and no others" {
  mkdir -p 'a stage/opt/é/bin'
  touch 'a stage/opt/é/bin/other'
  in_checkout install "DESTDIR=$SCRATCH/a stage" PREFIX=/opt/é
  grep -x prefix=/opt/é 'a stage/opt/é/lib/pkgconfig/loopscope.pc'
  readelf -d 'a stage/opt/é/lib/libloopscope.so' | grep -F '[libloopscope.so.0]'
  in_checkout uninstall "DESTDIR=$SCRATCH/a stage" PREFIX=/opt/é
  [[ $(find 'a stage' ! -type d) == 'a stage/opt/é/bin/other' ]]
}

@test "the package is clean under lintian, and works once dpkg has installed it" {
  needs_root
  local package
  package=$(in_checkout deb | tail -1)
  lintian --fail-on error,warning "$package"
  write_tour
  cp "$package" loopscope.deb
  mkdir layers
  PATH=${PATH//$BUILD:/} unshare --mount bash -ec '
    mount -t tmpfs tmpfs layers
    for folder in usr etc var; do
      mkdir "layers/$folder" "layers/$folder.work"
      mount -t overlay overlay -o "lowerdir=/$folder,upperdir=layers/$folder,workdir=layers/$folder.work" "/$folder"
    done
    mount -t tmpfs tmpfs "$0"
    dpkg --no-triggers --path-include="/usr/share/*" -i loopscope.deb
    "$@" bash tour
    dpkg --no-triggers --purge loopscope
    [[ ! -e /usr/bin/loopscope ]]' "$ROOT" "${AS_USER[@]}"
}

@test "the bundle attaches from an empty root filesystem, and launches from anywhere" {
  needs_root
  mkdir -p root/proc root/sys
  tar -xzf "$(in_checkout bundle | tail -1)" -C root
  background "$NODE" -e 'console.log("up"); setInterval(function hog() { for (const end = Date.now() + 150; Date.now() < end;); }, 50)' >log
  eventually grep up log
  unshare --mount bash -ec 'mount --rbind /proc root/proc; mount --rbind /sys root/sys
    exec env -i "$(command -v chroot)" root /loopscope/loopscope record -d 2s -o /pod.loopscope -p "$0"' "$PID"
  report_holds root/pod.loopscope '.findings[0].culprit.function == "hog"'
  root/loopscope/loopscope learn --print order | grep 'in the check phase'
}

@test "the Kubernetes recipe brings a trace home from a PID namespace" {
  needs_root
  echo 'console.log("up"); setInterval(function hog() { for (const end = Date.now() + 150; Date.now() < end;); }, 50)' >app.js
  mkdir pod-tmp
  background unshare --pid --fork --kill-child --mount-proc "$NODE" app.js >log
  eventually grep up log
  local server
  read -r server <"/proc/$PID/task/$PID/children" || true
  kubectl() {
    [[ $1 == exec ]] || return 0
    while [[ $1 != -- ]]; do shift; done
    set -- "${@//\/tmp\//$SCRATCH/pod-tmp/}"
    nsenter --target "$server" --pid --mount "${@:2}"
  }
  run -0 eval "set -e; $(sed -n '/^kubectl debug/,/^loopscope report/{s/30s/2s/;p}' "$ROOT/docs/installing.md")"
  [[ $output == *hog* ]]
}

@test "the man page has every command and option" {
  "$ROOT/packaging/install/man-page" "$BUILD/loopscope" >loopscope.1
  run -0 --separate-stderr env MANWIDTH=200 LC_ALL=C man --warnings -l loopscope.1
  [[ -z $stderr ]]
  local command option checked=0
  for command in $(loopscope --help | awk '/^  [a-z]+  / { print $1 }'); do
    [[ $output == *"loopscope $command "* ]]
    for option in $(loopscope "$command" --help | grep -oE -- '--[a-z-]+' | grep -v -e --help); do
      [[ $output == *"$option"* ]]
      checked=$((checked + 1))
    done
  done
  ((checked > 20))
}

completes() {
  screen send-keys C-u "$1" Tab
  eventually screen_shows "$2"
}

check_completion() {
  touch 'my script.js'
  completes 'loopscope lea' 'loopscope learn'
  completes 'loopscope learn --pred' 'learn --predict'
  completes 'loopscope learn starv' 'learn starvation'
  completes 'loopscope export -f cpu' '-f cpuprofile'
  completes 'loopscope record --runtime py' '--runtime python'
  completes 'loopscope view my' 'view my\\ script.js'
  completes 'loopscope record -- sqlite' '-- sqlite3'
}

@test "bash completes commands, options, lessons and files" {
  screen new-session -d -x 160 "bash --rcfile $ROOT/packaging/install/completion.bash"
  completes 'loopscope rep' 'loopscope report'
  check_completion
}

@test "zsh completes commands, options, lessons and files" {
  cp "$ROOT/packaging/install/completion.zsh" _loopscope
  echo 'fpath=($PWD $fpath); autoload compinit; compinit -u; bindkey -e; echo ready' >.zshrc
  screen new-session -d -x 160 "ZDOTDIR=$SCRATCH zsh"
  eventually screen_shows ready
  check_completion
}
