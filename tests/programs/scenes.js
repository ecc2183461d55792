// Usage: node scenes.js SCENE. What a scene measures of itself goes to facts.json.
const childProcess = require('node:child_process');
const cluster = require('node:cluster');
const crypto = require('node:crypto');
const fs = require('node:fs');
const { setImmediate: immediate, setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const { Worker, isMainThread, workerData } = require('node:worker_threads');

// On a slow machine with one core, the tracer's first look would be most of a short stall.
const SLOWNESS = Number(process.env.SLOWNESS ?? 1);

const now = () => Number(process.hrtime.bigint());
const tell = (facts) => fs.writeFileSync('facts.json', JSON.stringify(facts));

function burn(ms) {
  const start = now();
  for (let sum = 0; now() < start + ms * 1e6; ) {
    for (let step = 0; step < 5000; step++) sum = (sum * 31 + step) & 0xffffff;
  }
  return now() - start;
}

function hangForever() {
  for (;;) burn(1000);
}

const scenes = {
  async counts() {
    const read = () => ({
      ns: now(),
      ticks: performance.nodeTiming.uvMetricsInfo.loopCount,
      usage: performance.eventLoopUtilization(),
    });
    await immediate();
    const first = read();
    for (let round = 0; round < 100; round++) {
      await sleep(6);
      burn(3);
      await fs.promises.stat('.');
      await immediate();
    }
    const last = read();
    const { utilization } = performance.eventLoopUtilization(last.usage, first.usage);
    await sleep(20);
    tell({ from: first.ns, to: last.ns, ticks: last.ticks - first.ticks, utilization });
  },
  async phases() {
    const burnt = {};
    const within = async (phase, schedule) => {
      await sleep(30);
      await new Promise((resolve) => schedule(() => resolve((burnt[phase] = { from: now(), ns: burn(100 * SLOWNESS), to: now() }))));
    };
    await within('timers', setTimeout);
    await within('poll', (callback) => fs.stat('.', callback));
    await within('check', setImmediate);
    await sleep(30);
    tell(burnt);
  },
  exec: () => childProcess.execSync('sleep 1'),
  hashes: () => Promise.all(Array.from({ length: 8 }, () => promisify(crypto.pbkdf2)('a', 'b', 150000, 64, 'sha512'))),
  workers: () => [1, 2].forEach(() => new Worker(__filename, { workerData: 'pause' })),
  pause: () => setTimeout(burn, 400, 80),
  // Each worker that ends is replaced, twice.
  cluster() {
    let restarts = 2;
    cluster.setupPrimary({ args: ['clusterWorker'] });
    cluster.on('exit', () => restarts-- && cluster.fork()).fork();
  },
  clusterWorker: () => setTimeout(() => process.exit(burn(80) && 7), 400),
  daemon: () => childProcess.spawn(process.execPath, [__filename, 'pause'], { detached: true, stdio: 'ignore' }).unref(),
  immediates() {
    const end = Date.now() + Number(process.argv[3] ?? 1000);
    (function again() {
      if (Date.now() < end) setImmediate(again);
      else tell({ ticks: performance.nodeTiming.uvMetricsInfo.loopCount });
    })();
  },
  hang: () => fs.writeFileSync('hanging', '') || hangForever(),
  hangInChild: () => fs.writeFileSync('hanging', '') || childProcess.execSync('sleep 60'),
  jam() {
    for (let id = 0; id < 4; id++) {
      childProcess.execFileSync('mkfifo', [`feed-${id}.fifo`]);
      fs.open(`feed-${id}.fifo`, 'r', () => {});
    }
    for (let id = 0; id < 3; id++) fs.stat('.', () => {});
    require('node:net').createServer().listen(0, '127.0.0.1', () => fs.writeFileSync('hanging', ''));
  },
  // A stall at each SIGUSR2.
  serve() {
    process.on('SIGUSR2', () => burn(120));
    setInterval(() => fs.stat('.', () => {}), 20);
  },
  async nearStalls() {
    for (let span = 1; span <= 110; span++) {
      await sleep(2);
      burn(span > 20 && span % 6 === 0 ? 55 : 22);
    }
  },
  // Deep stacks and little rest, so that sampling them costs more than its share.
  endlessStalls() {
    let left = 150;
    const descend = (depth) => (depth ? descend(depth - 1) + 1 : burn(55));
    const timer = setInterval(() => descend(200) && !--left && clearInterval(timer), 60);
  },
  briefStalls() {
    let left = 20;
    const timer = setInterval(() => burn(50) && !--left && clearInterval(timer), 87);
  },
};

if (isMainThread) require('./go.js')(scenes[process.argv[2]]);
else scenes[workerData]();
