// A built-in that calls back is on the stack too, and the callback is no step of its own.
// steps: main script / exit
// moments main script: call 4 / call 4 on forEach 4 / return 4 on forEach 4 / call 4 on forEach 4 / return 4 on forEach 4 / return 4
[1, 2].forEach(function each() {});
