const http = require('node:http');
const { Worker } = require('node:worker_threads');

const file = `${__dirname}/primes.js`;
const idle = [new Worker(file), new Worker(file)];
/** @type {[number, http.ServerResponse][]} */
const jobs = [];

function dispatch() {
  if (!idle.length || !jobs.length) return;
  const [worker] = idle.splice(0, 1);
  const [[limit, reply]] = jobs.splice(0, 1);
  worker.postMessage(limit);
  worker.once('message', function counted(count) {
    reply.end(count);
    idle.push(worker);
    dispatch();
  });
}

http.createServer(function handle({ url }, reply) {
  console.log(url);
  jobs.push([Number(url?.slice(1)), reply]);
  dispatch();
}).listen(0, '127.0.0.1');
