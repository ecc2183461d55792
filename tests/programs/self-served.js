// A server under its own load for a quarter of a second, with a stall in the middle. Says whether all was answered.
const http = require('node:http');

let served = 0;
const server = http.createServer((request, response) => {
  if (++served === 50) for (const end = Date.now() + 80; Date.now() < end; );
  response.end('ok');
});

server.listen(0, '127.0.0.1', () => {
  const end = Date.now() + 250;
  const ask = () =>
    http.get({ host: '127.0.0.1', port: server.address().port }, (response) => {
      if (response.statusCode !== 200) throw new Error(`status ${response.statusCode}`);
      response.resume().on('end', () => (Date.now() < end ? ask() : process.exit(console.log('all answered'))));
    });
  ask();
});
