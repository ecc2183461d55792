#!/usr/bin/env node
// How soon loopscope answers, what the collector takes, and how both grow.
const fs = require('node:fs');
const { attachers, coreShare, figureOf, idleServers, interleaved, loopscope, median, minus, parts, percentOver, programs, record, report, row, run, sleep, spread, start, stop, until } = require('../lib/measure');

const node = process.execPath;
const work = (...words) => [node, `${programs}/work.js`, ...words.map(String)];
const peakMegabytes = (pid) => fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1] / 1000;

async function milliseconds(action) {
  const begin = performance.now();
  await action();
  return performance.now() - begin;
}

async function startWaiting(command) {
  for (const file of ['go', 'ready']) fs.rmSync(file, { force: true });
  const child = start(command);
  await until(() => fs.existsSync('ready'), child);
  return child;
}

async function latency() {
  const starts = await interleaved(30, {
    plain: () => milliseconds(() => run([node, '-e', '0'])),
    launched: () => milliseconds(() => run(record('--', node, '-e', '0'))),
  });
  row('added to `node -e 0`, from start to end', spread(minus(starts.launched, starts.plain), ' ms', { signed: true }), '20 ms');

  const hung = await startWaiting([node, `${programs}/../../programs/scenes.js`, 'hang']);
  const answers = await interleaved(7, {
    async attach() {
      let tracer;
      const ms = await milliseconds(async () => (tracer = await attachers.loopscope(hung.pid)));
      await stop(tracer, 'SIGINT');
      return ms;
    },
  });
  row('`-p` to first data, with all probes on', spread(answers.attach, ' ms'), '500 ms');
  fs.writeFileSync('go', '');
  await until(() => fs.existsSync('hanging'), hung);
  const dumps = await interleaved(7, { dump: () => milliseconds(() => run([loopscope, 'dump', '-p', String(hung.pid)])) });
  row('`dump` of a hung Node', spread(dumps.dump, ' ms'), '500 ms');
  await stop(hung);
}

async function showCost(what, collector, target) {
  const share = median(await coreShare(collector.pid, 3));
  row(`the collector, ${what}`, `${share.toFixed(1)}% of a core, ${peakMegabytes(collector.pid).toFixed(0)} MB`, target);
}

async function steadyCost(what, ticks, way, target) {
  const command = work('paced', ticks);
  const child = await startWaiting(way === 'launched' ? record('--', ...command) : command);
  const collector = way === 'launched' ? child : await attachers.loopscope(child.pid);
  if (ticks) fs.writeFileSync('go', '');
  await sleep(1000);
  await showCost(`${way}, ${what}`, collector, target);
  await Promise.all([stop(collector), stop(child)]);
}

async function idleCost(way) {
  const command = idleServers(64);
  const child = start(way === 'launched' ? record('--', ...command) : command);
  await sleep(4000);
  const collector = way === 'launched' ? child : await attachers.loopscope(child.pid);
  await sleep(4000);
  await showCost(`${way}, over 64 idle servers`, collector);
  await Promise.all([stop(collector), stop(child)]);
}

async function scale(what, command, environment) {
  fs.writeFileSync('go', '');
  await run(record('--', ...command), environment);
  const { loops, pools, lost_events, collector_cost_ns } = await report();
  const ticks = loops.reduce((sum, loop) => sum + loop.ticks, 0);
  const requests = pools.flatMap((pool) => pool.work).reduce((sum, kind) => sum + kind.count, 0);
  const each = (collector_cost_ns / (ticks + requests)).toFixed(0);
  row(what, `${loops.length} loops, ${(ticks + requests).toLocaleString('en-US')} ticks and requests, ${lost_events} events lost; collector ${each} ns each`, 'none lost');
}

async function launchedWork(what, command, target) {
  const results = await interleaved(11, { plain: () => figureOf(command), launched: () => figureOf(command, { before: record('--') }) });
  const change = spread(percentOver(results.launched, results.plain), '%', { digits: 1, signed: true });
  row(`launched: ${what} (${(median(results.plain) / 1e3).toFixed(0)} µs each), time taken`, change, target);
}

async function steadyCosts(way) {
  await steadyCost('at 10,000 ticks a second', 10000, way, '2%, 64 MB');
  await steadyCost('at 100 ticks a second', 0, way);
  await idleCost(way);
}

async function crowds() {
  const many = (count) => ['sh', '-c', `for i in $(seq ${count}); do "$@" & done; wait`, 'sh'];
  const threads = 'for (let n = 0; n < 256; n++) new (require("worker_threads").Worker)(process.argv[1], { eval: true })';
  const paced = 'let n = 2000; const t = setInterval(() => n-- || clearInterval(t), 1)';
  await scale('1 busy process', work('ticks', 3200000));
  await scale('64 busy processes', [...many(64), ...work('ticks', 50000)]);
  await scale('256 loops in one process', [node, '-e', threads, paced]);
  await scale('1,024 pool workers', work('hashes', 102400), { UV_THREADPOOL_SIZE: '1024' });
}

parts({
  latency,
  launched: () => steadyCosts('launched'),
  attached: () => steadyCosts('attached'),
  crowds,
  reads: () => launchedWork('small file reads', work('reads', 32000), '+10%'),
  children: () => launchedWork('spawning children', work('children', 600)),
});
