// A nextTick from a promise job waits until the promise queue is empty.
// steps: main script / one / two / ticked / exit
// why two: empties the promise queue before it returns to nextTick
Promise.resolve().then(function one() { process.nextTick(function ticked() {}); });
Promise.resolve().then(function two() {});
