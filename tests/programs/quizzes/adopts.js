// Adopting a returned promise takes two jobs.
// steps: main script / give / x1 / adopt: call then / x2 / adopt: settle / x3 / take / exit
// after give, promises: x1; adopt: call then
const ready = Promise.resolve();
ready.then(function give() { return ready; }).then(function take() {});
ready.then(function x1() {}).then(function x2() {}).then(function x3() {});
