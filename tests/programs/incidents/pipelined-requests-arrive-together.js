// One read holds a thousand requests, and the parser calls back for each.
const http = require('node:http');
const net = require('node:net');

let left = 1000;
const server = http.createServer(function checkStock() {
  for (const end = performance.now() + 0.3; performance.now() < end; );
  if (!--left) setTimeout(process.exit, 50);
});
server.listen(0, '127.0.0.1');
setTimeout(
  () => net.connect(server.address().port, '127.0.0.1').write('GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(left)),
  Number(process.env.START_MS ?? 300),
);
