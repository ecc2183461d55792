#!/usr/bin/env node
// The profile of a saturated loop, beside `node --cpu-prof`: what each costs, how fast it grows, and how true it is.
const fs = require('node:fs');
const { attachers, figureOf, loopscope, parts, programs, record, row, run, showTwins, sleep, stop } = require('../lib/measure');
const { byTurns, leaveTheirCore, server, sideBySide } = require('../lib/twins');

const node = process.execPath;
const CPU_PROF = ['--cpu-prof', '--cpu-prof-name', 'own.cpuprofile'];
const express = (...flags) => () => server([node, ...flags, `${programs}/../../programs/express-server.js`], { connections: 32 });
const megabytesAnHour = (bytes, seconds) => `${((bytes * 3600) / seconds / 1e6).toFixed(1)} MB an hour`;

// Watched, so that no tick is recorded one by one. The first seconds, in which most stacks are new, are left out.
async function size() {
  const twin = await express()();
  await sleep(4000);
  const tracer = await attachers.watching(twin.pid);
  const bytesAfter = async (seconds) => {
    await sleep(seconds * 1000);
    return Number(await run(['sqlite3', '-readonly', 'trace', 'SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size']));
  };
  const [early, late] = [await bytesAfter(60), await bytesAfter(60)];
  await stop(tracer, 'SIGINT');
  await twin.stop();
  row('the whole trace of a saturated Express, watched, in its second minute', megabytesAnHour(late - early, 60), '5 MB');
}

function showShares(what, timeOf, file) {
  const truth = JSON.parse(fs.readFileSync('facts.json', 'utf8'));
  const names = Object.keys(truth);
  const shares = (time) => names.map((name) => ((100 * time(name)) / names.reduce((sum, each) => sum + time(each), 0)).toFixed(1)).join(', ');
  row(`${what}: three functions' shares over 20 s`, `${shares(timeOf)}% for a true ${shares((name) => truth[name])}%${file ? `; ${megabytesAnHour(fs.statSync(file).size, 20)}` : ''}`);
}

function selfSamples(file) {
  const { nodes, samples, timeDeltas } = JSON.parse(fs.readFileSync(file, 'utf8'));
  const names = new Map(nodes.map(({ id, callFrame }) => [id, callFrame.functionName]));
  return (name) => samples.reduce((sum, id, index) => sum + (names.get(id).endsWith(name) ? (timeDeltas[index + 1] ?? 0) : 0), 0);
}

async function truth() {
  await figureOf([node, `${programs}/known-shares.js`], { before: record('--') });
  const folded = (await run([loopscope, 'export', '-f', 'folded', 'trace'])).trim().split('\n');
  showShares('loopscope', (name) => folded.reduce((sum, line) => sum + (line.includes(name) ? Number(line.split(' ').at(-1)) : 0), 0));
  await figureOf([node, ...CPU_PROF, `${programs}/known-shares.js`]);
  showShares('node --cpu-prof', selfSamples('own.cpuprofile'), 'own.cpuprofile');
}

leaveTheirCore().then(() =>
  parts({
    loopscope: async () => showTwins('a saturated Express, watched and profiled', await byTurns(express(), attachers.watching), '+0.5%'),
    'cpu-prof': async () => showTwins('the same, under node --cpu-prof', await sideBySide(express(...CPU_PROF), express())),
    size,
    truth,
  }),
);
