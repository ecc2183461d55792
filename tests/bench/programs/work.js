// Usage: node work.js KIND COUNT.  Once the file "go" exists, does COUNT of a kind of work and prints one figure.
const childProcess = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const count = Number(process.argv[3]);
const now = () => Number(process.hrtime.bigint());

// Nanoseconds for each.
async function timed(run) {
  const start = now();
  await run();
  console.log((now() - start) / count);
}

function compute(steps) {
  let sum = 0;
  for (let step = 0; step < steps; step++) sum = (sum * 31 + step) & 0xffffff;
  return sum;
}

const chain = (left) => new Promise((resolve) => (function again() { left-- ? setImmediate(again) : resolve(); })());
const inParallel = (lanes, one) =>
  Promise.all(Array.from({ length: lanes }, async () => { for (let done = 0; done < count / lanes; done++) await one(); }));

const kinds = {
  ticks: () => chain(20000).then(() => timed(() => chain(count))),
  reads: () => timed(() => inParallel(16, () => fs.promises.readFile(__filename))),
  children: () => timed(() => inParallel(2, () => new Promise((resolve) => childProcess.spawn('true').on('exit', resolve)))),
  hashes: () => timed(() => inParallel(1024, () => new Promise((resolve) => crypto.pbkdf2('a', 'b', 100, 32, 'sha256', resolve)))),
  // The median length of stalls that each do the same work, of about 50 ms.
  async stalls() {
    const lengths = [];
    for (let stall = 0; stall < count; stall++) {
      await sleep(23);
      const start = now();
      compute(Number(process.argv[4]));
      lengths.push(now() - start);
    }
    console.log(lengths.sort((a, b) => a - b)[count >> 1]);
  },
  // COUNT ticks a second, for five seconds.
  paced() {
    const timer = setInterval(() => chain(count / 200 - 2), 5);
    setTimeout(clearInterval, 5000, timer);
  },
};

require('../../programs/go.js')(kinds[process.argv[2]]);
