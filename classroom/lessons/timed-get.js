const http = require('node:http');

/** Prints how long the server took to answer, after a delay. @param {string} name @param {string} path */
module.exports = function timedGet(name, path, delay = 0) {
  setTimeout(() => {
    const start = performance.now();
    http.get({ host: '127.0.0.1', port: process.env.PORT, path, agent: false }, (reply) => {
      reply.resume();
      console.log(`${name}: ${(performance.now() - start).toFixed()} ms`);
    });
  }, delay);
};
