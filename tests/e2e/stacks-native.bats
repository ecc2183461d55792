#!/usr/bin/env bats
# Native frames, of programs built as they are for production.
# shellcheck disable=SC2016
load common
load stacks

SOURCE=$STACKS/native.c

build() { "${COMPILER:-cc}" -O2 -g -fomit-frame-pointer "$@" "$SOURCE" -o native; }

# Usage: own_frames_are FUNCTION:MARK...
own_frames_are() {
  local frame expected=
  for frame; do expected+="${expected:+,}[\"${frame%:*}\", $(line_of "$SOURCE" "${frame#*:}")]"; done
  soon 100 "own | map(at) == [$expected] and all(.file == \$file)" --arg file "$SOURCE"
}

sleeps_in_settle() { own_frames_are settle:sleeps descend:settles main:descends; }

split_debug_file() {
  objcopy --only-keep-debug --compress-debug-sections native native.debug
  strip native
}

# Makes ./root a root folder for ./native, built statically.
start_in_container() {
  mkdir -p root
  mv native root
  start unshare --user --map-root-user --mount --pid --fork --kill-child --root=root /native sleep
  PID=$(pgrep -P "$PID")
}

@test "a running program's lines and inlined functions, from either compiler" {
  for compiler in cc clang; do
    COMPILER=$compiler build
    start ./native spin
    own_frames_are mix:mixes settle:inlines descend:settles main:descends
    share_holds 100 '.complete and (.asleep | not)'
    stop
  done
}

@test "a sleeping thread's frame pointer is found among old frames" {
  for pointers in -fomit-frame-pointer -fno-omit-frame-pointer; do
    build $pointers
    start ./native sleep
    sleeps_in_settle
    share_holds 100 '.complete and .asleep'
    stop
  done
}

@test "through the vdso and through a signal handler" {
  build
  start ./native clock
  sample --count 100
  share_holds 30 '.frames[0].file == "[vdso]"'
  share_holds 100 '.complete and (own | map(.function))[-3:] == ["settle", "descend", "main"]'
  stop
  start ./native signal
  soon 100 '.complete and (own | map(.function)) == ["on_signal", "settle", "descend", "main"]'
}

@test "deep recursion keeps both ends" {
  build
  start ./native deep
  soon 100 '.complete and (.frames | length) == 256 and own[0].function == "settle" and own[-1].function == "main"'
}

@test "a stripped program's frames name the binary" {
  build -s
  start ./native sleep
  soon 100 '.complete and (own | length == 3 and all(.function == null and .file == $file))' --arg file "$PWD/native"
}

@test "a debug file by its link, with and without a build id, unless it is another build's" {
  for id in sha1 none; do
    build -Wl,--build-id=$id
    split_debug_file
    objcopy --add-gnu-debuglink=native.debug native
    start ./native sleep
    sleeps_in_settle
    cc -O1 -g -Wl,--build-id=$id "$SOURCE" -o native.debug
    soon 100 'own | all(.function == null)'
    stop
    rm native
  done
}

@test "a debug file by build id, inside a container's root" {
  needs_root
  build -static -Wl,--build-id=0xabcdef01
  split_debug_file
  mkdir -p root/usr/lib/debug/.build-id/ab
  mv native.debug root/usr/lib/debug/.build-id/ab/cdef01.debug
  start_in_container
  sleeps_in_settle
}

@test "a deleted program, as its own ordinary user" {
  build
  prepare_user
  cp "$BUILD/tests/tools/stack-samples" .
  start "${AS_USER[@]}" ./native sleep
  rm native
  sample() { "${AS_USER[@]}" ./stack-samples "$PID" >samples; }
  sleeps_in_settle
}

@test "musl, which has no unwind data" {
  for linking in -pie -static; do
    COMPILER=musl-gcc build $linking
    start ./native sleep
    sleeps_in_settle
    stop
  done
}

@test "a program whose section headers are broken still runs, and is walked" {
  build
  # The offset of the section headers, which the kernel does not read.
  printf '\x00\x01\x00\x00\x00\x00\x00\x00' | dd of=native bs=1 seek=40 conv=notrunc status=none
  start ./native sleep
  soon 100 '.complete and (own | length) == 3'
}
