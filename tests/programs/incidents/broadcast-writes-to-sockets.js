// Most of the time goes in writes to a socket, but none of them waits for the reader.
const dgram = require('node:dgram');

const packet = Buffer.alloc(60000);

function broadcastFrames(socket) {
  for (const end = Date.now() + 300; Date.now() < end; ) socket.send(packet);
  socket.close();
}

setTimeout(() => {
  const socket = dgram.createSocket('udp4');
  socket.bind(0, '127.0.0.1', () => socket.connect(socket.address().port, '127.0.0.1', () => setImmediate(broadcastFrames, socket)));
}, Number(process.env.START_MS ?? 300));
