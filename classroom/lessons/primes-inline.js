const http = require('node:http');
const countPrimes = require('./primes.js');

http.createServer(function handle({ url }, reply) {
  console.log(url);
  reply.end(countPrimes(Number(url?.slice(1))));
}).listen(0, '127.0.0.1');
