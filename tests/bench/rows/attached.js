#!/usr/bin/env node
// What attaching, with default options, costs the work that feels it most, and a neighbour.
const { attachers, build, interleaved, parts, percentOver, programs, row, run, showTwins, sleep, spread, start, stop } = require('../lib/measure');
const { byTurns, leaveTheirCore, sideBySide, worker } = require('../lib/twins');

const ticks = () => worker('ticks');
const children = () => worker('children');

// The twins' measure cancels what falls on every process alike, which is what this one shows.
async function neighbour() {
  const idle = start([process.execPath, `${programs}/endless.js`, 'childrenLater']);
  const beside = (attach) => async () => {
    const tracer = await attach(idle.pid);
    await sleep(300);
    const figure = Number(await run(['taskset', '--cpu-list', '1', `${build}/tests/bench/neighbour`, '2']));
    await stop(tracer, 'SIGINT');
    return figure;
  };
  const results = await interleaved(5, {
    plain: beside(attachers.nothing),
    again: beside(attachers.nothing),
    attached: beside(attachers.loopscope),
    unlimited: beside((pid) => attachers.loopscope(pid, '--budget', 'off')),
  });
  const change = (way) => spread(percentOver(results[way], results.plain), '%', { digits: 1, signed: true });
  row('a neighbour that only makes system calls, in its first two seconds', change('attached'), '+3%');
  row('the same, with --budget off', change('unlimited'));
  row('the same, with nothing attached, to show the noise', change('again'));
  await stop(idle);
}

// The uprobes are on by the time that it begins.
async function childrenLater() {
  const attached = async () => {
    const twin = await worker('childrenLater');
    const tracer = await attachers.loopscope(twin.pid);
    process.kill(twin.pid, 'SIGHUP');
    return { ...twin, tracer, stop: () => stop(tracer, 'SIGINT').then(twin.stop) };
  };
  showTwins('a process that only later begins to spawn children', await sideBySide(attached, children, { warmUpMs: 1500 }));
}

leaveTheirCore().then(() =>
  parts({
    ticks: async () => showTwins('an empty tick in Node', await byTurns(ticks, attachers.loopscope, { warmUpMs: 1000 }), '+3%'),
    'ticks-noise': async () => showTwins('the same, with nothing attached', await byTurns(ticks, attachers.nothing, { warmUpMs: 1000 })),
    reads: async () => showTwins('small file reads', await byTurns(() => worker('reads'), attachers.loopscope, { warmUpMs: 2000 })),
    neighbour,
    async children() {
      const rounds = await sideBySide(children, children, { warmUpMs: 1500, attach: (pid) => attachers.loopscope(pid) });
      showTwins('a process that spawns children', rounds, '+3%');
    },
    'children-later': childrenLater,
  }),
);
