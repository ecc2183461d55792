// emit calls its listeners at once, on the same stack.
// steps: main script / exit
// moments main script: .*call 5 on emit 6 .*
const bell = new (require('node:events'))();
bell.on('ring', function hear() {});
bell.emit('ring');
