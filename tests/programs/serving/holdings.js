// Holds what is named on the command line, and then prints what it knows of that itself.
const { readFileSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { hold } = require('./hold');

const HOUR = 3600e3;

function expireKeys() {} // expireKeys
function retry() {} // retry

async function nap() {
  await sleep(HOUR); // nap
}

function backUp(server, connect) {
  server.listen(0, '127.0.0.1', () => connect({ host: '127.0.0.1', port: server.address().port }).pause());
}

// More than the kernel will take, so that none of the later writes can start.
function flood(socket) {
  socket.write(Buffer.alloc(64e6));
  for (let i = 0; i < 100; i++) socket.write(Buffer.alloc(1e4));
  setImmediate(() => console.log(socket.writableLength));
}

const holdings = {
  heap() {
    globalThis.kept = Array.from({ length: 1e6 }, (_, id) => ({ id, name: `user ${id}` }));
    globalThis.gc();
    globalThis.gc();
    globalThis.young = Array.from({ length: 1e4 }, (_, id) => ({ id }));
    setInterval(expireKeys, HOUR);
    setImmediate(() => console.log(JSON.stringify(require('node:v8').getHeapStatistics())));
  },
  timers() {
    setInterval(expireKeys, 2 * HOUR);
    for (let i = 1; i <= 3; i++) setTimeout(retry, i * HOUR);
    setInterval(function unreferenced() {}, HOUR).unref();
    clearTimeout(setTimeout(function cleared() {}, HOUR));
    nap();
    setInterval(hold, 5);
    console.log('set');
  },
  manyTimers() {
    for (let i = 0; i < 1e5; i++) setTimeout(retry, HOUR);
    setInterval(expireKeys, 2 * HOUR);
    setImmediate(console.log, 'set');
  },
  net() {
    const net = require('node:net');
    backUp(net.createServer(flood), net.connect);
  },
  tls() {
    const tls = require('node:tls');
    const cert = readFileSync('cert.pem');
    backUp(tls.createServer({ key: readFileSync('key.pem'), cert }, flood), (to) =>
      tls.connect({ ...to, ca: cert, servername: 'localhost' }),
    );
  },
};
holdings[process.argv[2]]();
