const { pbkdf2Sync } = require('node:crypto');
const fs = require('node:fs');
const net = require('node:net');

setTimeout(function timer() {
  process.nextTick(function ticked() {});
  setImmediate(function first() {});
  setImmediate(function second() {});
  setImmediate(hash);
}, 5);

function hash() {
  pbkdf2Sync('pw', 'salt', 1e5, 64, 'sha512');
  fs.stat(__filename, onStat);
}

function onStat() {
  const tasks = fs.readdirSync('/proc/self/task');
  console.log(`threads: ${tasks.length}`);
  server.listen(0, '127.0.0.1');
}

const server = net.createServer(send);
/** @param {net.Socket} peer */
function send(peer) {
  peer.end('hello');
  server.close();
}
server.on('listening', function onListening() {
  const { port } = Object(server.address());
  const socket = net.connect(port, '127.0.0.1');
  socket.on('data', function onData() {
    console.log('hello');
  });
});
