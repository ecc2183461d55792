// Usage: node cluster.js SECONDS.  Two workers under a steady load, which stall now and then and live ten seconds.
const cluster = require('node:cluster');
const crypto = require('node:crypto');
const fs = require('node:fs');
const http = require('node:http');

if (cluster.isPrimary) {
  const end = Date.now() + Number(process.argv[2]) * 1000;
  let port;
  cluster.on('listening', (worker, address) => (port = address.port));
  cluster.on('exit', () => cluster.fork());
  cluster.fork();
  setTimeout(() => cluster.fork(), 5000);
  setInterval(() => {
    if (Date.now() > end) process.exit();
    // A worker that exits cuts its connections.
    if (port) http.get({ host: '127.0.0.1', port }, (response) => response.resume()).on('error', () => {});
  }, 10);
} else {
  http.createServer((request, response) => fs.readFile(__filename, (error, text) => response.end(text))).listen(0, '127.0.0.1');
  setInterval(() => {
    for (const end = Date.now() + 60; Date.now() < end; ) crypto.pbkdf2Sync('a', 'b', 1000, 32, 'sha256');
  }, 3000);
  setTimeout(process.exit, 10000);
}
