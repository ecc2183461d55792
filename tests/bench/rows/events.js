#!/usr/bin/env node
// What one tick, one request and one stall cost the traced program, and what they cost the collector.
const fs = require('node:fs');
const { attachers, build, figureOf, interleaved, median, minus, parts, percentOver, programs, record, report, row, spread } = require('../lib/measure');

const launched = { before: record('--') };
const added = (results, way) => spread(minus(results[way], results.plain), ' ns', { signed: true });
const work = (...words) => [process.execPath, `${programs}/work.js`, ...words.map(String)];

async function inC() {
  const TICKS = 3e6;
  const ticks = [`${build}/tests/bench/ticks`, 'empty', String(TICKS)];
  const rates = [];
  let lost = 0;
  const results = await interleaved(7, {
    plain: () => figureOf(ticks),
    unheard: () => figureOf(ticks, { environment: { LD_PRELOAD: `${build}/libloopscope.so` } }),
    attached: () => figureOf(ticks, { attach: attachers.loopscope }),
    async launched() {
      const ns = await figureOf(ticks, launched);
      const { collector_cost_ns, lost_events } = await report();
      // Idle, prepare, poll, the wait, its end, and check.
      rates.push((6 * TICKS * 1e3) / collector_cost_ns);
      lost += lost_events;
      return ns;
    },
  });
  row(`an empty tick in C (${median(results.plain).toFixed(0)} ns): launched`, `${added(results, 'launched')}, ${lost} events lost`, '150 ns');
  row('the same, with the library and no collector', added(results, 'unheard'), '20 ns');
  row('the same, attached, with no counters to watch', added(results, 'attached'), '800 ns');
  row('events that the collector stores', spread(rates, ' million a CPU second', { digits: 1 }), '10 million');

  const requests = [`${build}/tests/bench/ticks`, 'work', '500000'];
  const pooled = await interleaved(7, { plain: () => figureOf(requests), launched: () => figureOf(requests, launched) });
  row('a threadpool request, launched', added(pooled, 'launched'), '300 ns');
}

async function inNode() {
  const TICKS = 600000;
  const bytes = [];
  let lost = 0;
  const results = await interleaved(5, {
    plain: () => figureOf(work('ticks', TICKS)),
    bpftrace: () => figureOf(work('ticks', TICKS / 6), { attach: attachers.bpftrace }),
    traceEvents: () => figureOf(work('ticks', TICKS / 6), { environment: { NODE_OPTIONS: '--trace-event-categories node.environment' } }),
    async launched() {
      const ns = await figureOf(work('ticks', TICKS), launched);
      const { loops, lost_events } = await report();
      bytes.push(fs.statSync('trace').size / loops[0].ticks);
      lost += lost_events;
      return ns;
    },
  });
  row(`an empty tick in Node (${median(results.plain).toFixed(0)} ns): launched`, `${added(results, 'launched')}, ${lost} events lost`, '90 ns');
  row('the same, under bpftrace', added(results, 'bpftrace'));
  row("the same, with Node's trace events", added(results, 'traceEvents'));
  row('the trace of those ticks', spread(bytes, ' bytes a tick', { digits: 1 }), '16');
}

async function stalls() {
  const PROBE_STEPS = 2e7;
  const steps = Math.round((PROBE_STEPS * 52e6) / (await figureOf(work('stalls', 5, PROBE_STEPS))));
  const command = work('stalls', 15, steps);
  const results = await interleaved(5, {
    plain: () => figureOf(command),
    perf: () => figureOf(command, launched),
    itself: () => figureOf(command, { before: [`${build}/tests/programs/refuse`, 'perf', ...launched.before] }),
  });
  const growth = (way) => spread(percentOver(results[way], results.plain), '%', { digits: 1, signed: true });
  row('a 50 ms stall, sampled through perf', growth('perf'), '2%');
  row('the same, sampled by the library', growth('itself'), '2%');
}

parts({ c: inC, node: inNode, stalls });
