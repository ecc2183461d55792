// No hook tells when this job is queued, yet it is shown from the step that queued it.
// steps: main script / first / second / adopt: call then / adopt: settle / done / exit
// after main script, promises: first; second; adopt: call then
queueMicrotask(function first() {});
queueMicrotask(function second() {});
new Promise((resolve) => resolve(Promise.resolve())).then(function done() {});
