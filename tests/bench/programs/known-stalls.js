// Stalls among timers, and among a flood of empty ticks, and writes what it measured of itself to facts.json.
const fs = require('node:fs');
const { setImmediate: immediate, setTimeout: sleep } = require('node:timers/promises');

const now = () => Number(process.hrtime.bigint());
const read = () => ({ ns: now(), ticks: performance.nodeTiming.uvMetricsInfo.loopCount, usage: performance.eventLoopUtilization() });

async function repeatFor(ms, step) {
  for (const end = now() + ms * 1e6; now() < end; ) await step();
}

require('../../programs/go.js')(async () => {
  await sleep(60);
  const [first, stalls] = [read(), []];
  await sleep(60);
  for (let round = 0; round < 40; round++) {
    await repeatFor(60 + round, round % 2 ? immediate : () => sleep(1));
    const start = now();
    while (now() < start + (60 + 3 * round) * 1e6);
    stalls.push(now() - start);
  }
  await sleep(60);
  const last = read();
  const { utilization } = performance.eventLoopUtilization(last.usage, first.usage);
  await sleep(60);
  // The middle of each sleep, since a watched tick's start is only an estimate.
  const [from, to] = [first.ns + 30e6, last.ns + 30e6];
  fs.writeFileSync('facts.json', JSON.stringify({ from, to, ticks: last.ticks - first.ticks, utilization, stalls }));
});
