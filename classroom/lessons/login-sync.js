const { pbkdf2Sync } = require('node:crypto');
const http = require('node:http');

http.createServer(function handle({ url }, reply) {
  console.log(url);
  if (url === '/ping') return reply.end();
  pbkdf2Sync('pw', 'salt', 1e6, 64, 'sha512');
  reply.end();
}).listen(0, '127.0.0.1');
