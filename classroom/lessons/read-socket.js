const net = require('node:net');

const server = net.createServer(send);
/** @param {net.Socket} peer */
function send(peer) {
  peer.end('hello');
  server.close();
}
server.listen(0, '127.0.0.1', function connect() {
  const { port } = Object(server.address());
  const socket = net.connect(port, '127.0.0.1');
  socket.on('data', function onData(data) {
    console.log(`read ${data.length} bytes`);
  });
});
