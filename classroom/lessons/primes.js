const { parentPort } = require('node:worker_threads');

/** @param {number} limit */
function countPrimes(limit) {
  let count = 0;
  for (let n = 2; n < limit; n++) {
    let divisor = 2;
    while (divisor * divisor <= n && n % divisor) divisor++;
    if (divisor * divisor > n) count++;
  }
  return String(count);
}

// As a Worker, it answers each limit that it is sent.
parentPort?.on('message', (limit) => parentPort?.postMessage(countPrimes(limit)));
module.exports = countPrimes;
