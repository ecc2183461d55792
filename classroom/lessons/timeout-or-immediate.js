const fs = require('node:fs');

setTimeout(function topTimeout() {}, 0);
setImmediate(function topImmediate() {});

fs.stat(__filename, function onStat() {
  setTimeout(function ioTimeout() {}, 0);
  setImmediate(function ioImmediate() {});
});
