const http = require('node:http');
const { Worker } = require('node:worker_threads');

const file = `${__dirname}/primes.js`;
http.createServer(function handle({ url }, reply) {
  console.log(url);
  const worker = new Worker(file);
  worker.postMessage(Number(url?.slice(1)));
  worker.once('message', function counted(count) {
    reply.end(count);
    worker.terminate();
  });
}).listen(0, '127.0.0.1');
