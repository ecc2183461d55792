// Nothing goes wrong: a Worker waits for its jobs in Atomics.wait, as worker pools do.
const { Worker, isMainThread, workerData } = require('node:worker_threads');

const JOBS = 4;
if (isMainThread) {
  setTimeout(() => {
    const jobs = new Int32Array(new SharedArrayBuffer(4));
    new Worker(__filename, { workerData: jobs });
    const feeder = setInterval(() => {
      if (Atomics.add(jobs, 0, 1) === JOBS - 1) clearInterval(feeder);
      Atomics.notify(jobs, 0);
    }, 200);
  }, Number(process.env.START_MS ?? 300));
} else {
  setImmediate(() => {
    for (let seen = 0; seen < JOBS; seen = Atomics.load(workerData, 0)) Atomics.wait(workerData, 0, seen);
  });
}
