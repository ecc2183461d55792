#!/usr/bin/env bash
# The slowest of the classroom's lessons, in wall time.
set -euo pipefail

"$BUILD/loopscope" learn --list | awk '$1 ~ /^[0-9]+$/ { print $2 }' | while read -r lesson; do
  start=${EPOCHREALTIME/[.,]/}
  "$BUILD/loopscope" learn --print "$lesson" >/dev/null </dev/null
  echo "$((${EPOCHREALTIME/[.,]/} - start)) $lesson"
done | sort -n | awk 'END { printf "slowest lesson (%s)\t%.1f s\tunder 15 s\n", $2, $1 / 1e6 }'
