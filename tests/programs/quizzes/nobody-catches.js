// An unhandled rejection ends the program once the promise queue is empty, before the loop has begun.
// steps: main script / refuse / bystander / error
// why error: An unhandled rejection.*RangeError: refused
// phase error: startup
// after bystander, immediates: tooLate
setImmediate(function tooLate() {});
Promise.resolve().then(function refuse() { throw new RangeError('refused'); });
Promise.resolve().then(function bystander() {});
