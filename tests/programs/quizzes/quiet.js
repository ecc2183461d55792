// A callback that does nothing at all is still a step under its name.
// steps: main script / listed / exit
// lines listed: 4-4 from 4
require('node:fs').readdir(__dirname, function listed() {});
