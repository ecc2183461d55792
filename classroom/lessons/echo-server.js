const net = require('node:net');

let count = 0;
net.createServer(function onConnect(socket) {
  console.log(`connected: client ${++count}`);
  const number = count;
  socket.on('data', function onData(data) {
    console.log(`served: client ${number}`);
    socket.end(data);
  });
}).listen(0, '127.0.0.1');
