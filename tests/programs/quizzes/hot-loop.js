// A loop that runs hot is left to run at full speed, and the stepper says so.
// steps: main script / soon / exit
// moments main script: .* / hot 5 / line 6
let sum = 0;
for (let i = 0; i < 5e7; i++) sum += i;
setImmediate(function soon() { return sum; });
