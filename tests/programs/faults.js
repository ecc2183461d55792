// Each scene is a fault that no single stall explains, or a process that holds things.
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');

const endIn = (ms) => setTimeout(process.exit, ms);

function listen(onConnection, then) {
  const server = net.createServer(onConnection).listen(0, '127.0.0.1', () => then(server.address().port));
}

// The peer is a shell, so that it has no loop of its own. It ends when its input does.
function peer(port, script) {
  spawn('bash', ['-c', `to=/dev/tcp/127.0.0.1/${port}; ${script}; read -r`], { stdio: ['pipe', 'ignore', 'ignore'] });
}

function formatTotals() {
  for (const end = performance.now() + 9; performance.now() < end; ) new Intl.NumberFormat('en').format(2.5);
}

function reprice() {
  for (const end = Date.now() + 15; Date.now() < end; );
}

function decodeFrame() {
  for (const end = Date.now() + 600; Date.now() < end; );
  process.exit();
}

require('./go.js')(
  {
    busy() {
      setInterval(formatTotals, 1);
      endIn(3200);
    },
    spin() {
      setImmediate(function pollForDeadline() {
        setImmediate(pollForDeadline);
      });
      endIn(3800);
    },
    accept() {
      listen(
        (socket) => socket.end(),
        (port) => peer(port, 'for _ in {1..250}; do exec {fd}<>$to; done'),
      );
      setInterval(reprice, 1);
      endIn(3000);
    },
    leak() {
      setInterval(() => fs.open(__filename, () => {}), 5);
      endIn(1800);
    },
    publish() {
      listen(
        (socket) => setInterval(() => socket.write(Buffer.alloc(100000)), 2),
        (port) => peer(port, 'exec 3<>$to'),
      );
      endIn(3500);
    },
    largeReply() {
      listen(
        (socket) => socket.write(Buffer.alloc(50e6)),
        (port) => peer(port, 'exec 3<>$to'),
      );
      endIn(2500);
    },
    hoard() {
      const kept = [];
      setInterval(() => kept.push(Array.from({ length: 5000 }, (_, id) => ({ id, name: `user ${id}` }))), 10);
    },
    hoardBuffers() {
      const kept = [];
      setInterval(() => kept.push(Buffer.alloc(1e6, 1)), 15);
    },
    crowd() {
      listen(
        (socket) => socket.once('data', decodeFrame),
        (port) => peer(port, 'for fd in {3..8}; do eval "exec $fd<>$to"; done; sleep 0.3; echo >&3; sleep 0.1; for fd in {4..8}; do echo >&$fd; done'),
      );
    },
    linger() {
      spawn('sleep', ['60'], { stdio: 'ignore' });
      let accepted = 0;
      const hang = () =>
        setInterval(function expireKeys() {
          fs.writeFileSync('hanging', '');
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
        }, 10);
      listen(
        () => ++accepted === 2 && hang(),
        (port) => [1, 2].forEach(() => net.connect(port, '127.0.0.1')),
      );
    },
  }[process.argv[2]],
);
