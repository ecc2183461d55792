// Holds a test program back, with its loop turning, until the test makes the file "go".
const fs = require('node:fs');

module.exports = (begin) => {
  fs.writeFileSync('ready', String(process.pid));
  const waiting = setInterval(() => {
    if (!fs.existsSync('go')) return;
    clearInterval(waiting);
    begin();
  }, 10);
};
