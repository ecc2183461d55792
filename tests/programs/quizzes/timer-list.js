// A timer overtakes one that was due sooner, because it is in the list that Node is emptying.
// steps: main script / early / late / between / exit
// after main script, timers: early \(20 ms\); late \(20 ms\); between \(200 ms\)
// why late: one list for each duration.*before between
const hold = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
setTimeout(function early() {}, 20);
setTimeout(function between() {}, 200);
hold(200);
setTimeout(function late() {}, 20);
hold(25);
