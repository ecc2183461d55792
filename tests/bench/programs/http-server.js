// A bare http server on a free port, which it writes to the file "port". /promises awaits a hundred times first.
const fs = require('node:fs');
const http = require('node:http');

async function settle(response) {
  for (let step = 0; step < 100; step++) await Promise.resolve(step);
  response.end('hello');
}

const server = http
  .createServer((request, response) => (request.url === '/promises' ? settle(response) : response.end('hello')))
  .listen({ port: 0, host: '127.0.0.1', backlog: 8192 }, () => fs.writeFileSync('port', String(server.address().port)));
