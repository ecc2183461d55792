// Stalls about every 150 ms until the file "stop" exists, and writes when and for how long to facts.json. Between
// stalls it floods its loop with empty ticks while the file "flood" exists, and otherwise sleeps.
const fs = require('node:fs');
const { setImmediate: immediate, setTimeout: sleep } = require('node:timers/promises');

const now = () => Number(process.hrtime.bigint());
const ticks = () => ({ ns: now(), ticks: performance.nodeTiming.uvMetricsInfo.loopCount });

function compress(ms) {
  const start = now();
  while (now() < start + ms * 1e6);
  return { start, ns: now() - start };
}

require('./go.js')(async () => {
  await sleep(60);
  const [first, stalls] = [ticks(), []];
  while (!fs.existsSync('stop')) {
    const step = fs.existsSync('flood') ? immediate : () => sleep(7);
    for (const end = now() + 60e6; now() < end; ) await step();
    stalls.push(compress(90));
    await step();
  }
  await sleep(60);
  const last = ticks();
  await sleep(60);
  fs.writeFileSync('facts.json', JSON.stringify({ from: first.ns, to: last.ns, ticks: last.ticks - first.ticks, stalls }));
});
