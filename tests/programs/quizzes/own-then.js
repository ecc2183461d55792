// A thenable's then is called in a job, which waits in the queue like any other.
// steps: main script / call then / other / got / exit
// after main script, promises: call then; other
// lines call then: 5-5 from 6
const later = { then(resolve) { resolve(7); } };
Promise.resolve(later).then(function got() {});
queueMicrotask(function other() {});
