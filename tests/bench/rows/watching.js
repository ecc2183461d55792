#!/usr/bin/env node
// With eBPF refused: what the collector takes, and how near its figures come to the program's own.
const fs = require('node:fs');
const { attachers, coreShare, figureOf, idleServers, loopscope, parts, programs, report, row, run, sleep, spread, start, stop } = require('../lib/measure');
const { leaveTheirCore, server } = require('../lib/twins');

async function showShare(what, pid, target) {
  const collector = await attachers.watching(pid);
  await sleep(4000);
  row(`the collector, for ${what}`, spread(await coreShare(collector.pid), '% of a core', { digits: 2 }), target);
  await stop(collector, 'SIGINT');
}

async function busy() {
  await leaveTheirCore();
  const express = await server([process.execPath, `${programs}/../../programs/express-server.js`], { connections: 32 });
  await sleep(3000);
  await showShare('a saturated Express, with its profile', express.pid, '1%');
  await express.stop();
}

async function idle() {
  const parent = start(idleServers(64));
  await sleep(6000);
  await showShare('64 idle servers', parent.pid, '1.5%');
  await stop(parent);
}

async function accuracy() {
  await figureOf([process.execPath, `${programs}/known-stalls.js`], { attach: attachers.watching });
  const facts = JSON.parse(fs.readFileSync('facts.json', 'utf8'));
  const { stalls, started_monotonic_ns: zero } = await report();
  const errors = facts.stalls.map((ns, index) => Math.abs(stalls[index]?.duration_ns - ns) / 1e6);
  row(`a stall's length (${stalls.length} found of ${facts.stalls.length})`, `off by ${spread(errors, ' ms', { digits: 1 })}, and ${Math.max(...errors).toFixed(1)} ms at most`, '6 ms');
  const query = `SELECT sum(iterations), 1.0 * sum(busy_ns) / (max(end_ns) - min(start_ns)) FROM ticks WHERE start_ns BETWEEN ${facts.from - zero} AND ${facts.to - zero}`;
  const [ticks, utilization] = (await run([loopscope, 'sql', '--csv', 'trace', query])).split('\n')[1].split(',').map(Number);
  row('utilization', `${utilization.toFixed(3)} for a true ${facts.utilization.toFixed(3)}`, 'within 0.01');
  row('ticks', `${ticks} for a true ${facts.ticks}`, 'exact');
}

parts({ accuracy, idle, busy });
