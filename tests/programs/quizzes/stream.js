// A stream's reads show as I/O, and a named listener is scheduled where it was added.
// steps: main script / chunk / exit
// queue chunk: I/O|nextTick
// lines chunk: 5-5 from 7
function chunk() {}
const stream = require('node:fs').createReadStream(__filename);
stream.on('data', chunk);
