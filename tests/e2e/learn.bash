# Shared by the classroom's tests. `learn` runs the node that is on PATH.
load common
PATH=$(dirname "$(command -v "$NODE")"):$PATH

# Usage: holds JQ-CONDITION  Of show.json; $steps are its first run's, and step(NAME) is the first of that name.
holds() {
  [[ -s show.json ]] && jq -e '.runs[0].steps as $steps | def step($name): first($steps[] | select(.name == $name));
    def printed($what): [.steps[].output] | add | [scan($what + ": ([0-9.]+)")[0] | tonumber];
    '"$1" show.json >/dev/null && return
  echo "not true: $1"
  jq -r '.runs[] | (.steps[:40][] | "\(.name) | \(.queue) | \(.phase) \(.tick) | \(.output | tojson)"), .explanation' show.json
  return 1
}
