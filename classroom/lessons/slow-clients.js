// The second client connects after the first, and has its answer before the first says anything.
const { once } = require('node:events');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

async function connect() {
  const socket = net.connect(Number(process.env.PORT), '127.0.0.1');
  await once(socket, 'connect');
  await sleep(200);
  return socket;
}

async function main() {
  const first = await connect();
  const second = await connect();
  for (const socket of [second, first]) {
    socket.resume().write('hello');
    await once(socket, 'close');
    await sleep(200);
  }
}

main();
