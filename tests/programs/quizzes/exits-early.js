// What process.exit cuts off is still shown waiting.
// steps: main script / exit
// after main script, promises: job
// after main script, I/O: stat
// why exit: process.exit ends the program with status 0
Promise.resolve().then(function job() {});
require('node:fs').stat('.', function never() {});
process.exit();
