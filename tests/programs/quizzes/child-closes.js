// A child's pipes close in the reverse of the order in which they were asked to, and the queue shows that.
// steps: main script / finished / exit
// queue finished: closing|I/O
require('node:child_process').execFile('true', function finished() {});
