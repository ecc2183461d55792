const { pbkdf2 } = require('node:crypto');
const http = require('node:http');

http.createServer(function handle({ url }, reply) {
  console.log(url);
  if (url === '/ping') return reply.end();
  const hashed = () => reply.end();
  pbkdf2('pw', 'salt', 1e6, 64, 'sha512', hashed);
}).listen(0, '127.0.0.1');
