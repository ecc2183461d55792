const fs = require('node:fs');

fs.readFile(__filename, function onRead(_, data) {
  console.log(`read ${data.length} bytes`);
});
console.log('asked for the file');
