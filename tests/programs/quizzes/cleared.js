// An immediate that will be cleared keeps its place until then.
// steps: main script / first / last / exit
// after main script, immediates: first; doomed; last
// after first, immediates: last
setImmediate(function first() { clearImmediate(doomed); });
const doomed = setImmediate(function doomed() {});
setImmediate(function last() {});
