#!/usr/bin/env node
// What tracing takes from a server under wrk: its throughput, and its own CPU time for each request. The server has
// a core to itself, and wrk and the tracer share another: left to the scheduler, placement outweighs any tracer.
const fs = require('node:fs');
const http = require('node:http');
const { once } = require('node:events');
const { attachers, build, interleaved, median, percentOver, programs, record, row, run, spread, start, stop, until } = require('../lib/measure');

const CONNECTIONS = [1, 32, 5000];
const node = process.execPath;
const express = [node, `${programs}/../../programs/express-server.js`];
const bare = [node, `${programs}/http-server.js`];
const SERVERS = [
  ['Express', express],
  ['bare http', bare],
  ['C echo', [`${build}/tests/bench/echo-server`]],
  ['promise-heavy http', bare, '/promises', [32]],
];

function cpuNs(pid) {
  const ran = (tid) => parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'utf8'));
  return fs.readdirSync(`/proc/${pid}/task`).reduce((sum, tid) => sum + ran(tid), 0);
}

async function load(server, connections, seconds) {
  const before = cpuNs(server.pid);
  const log = await run(['prlimit', '--nofile=16384', 'wrk', '-t1', `-c${connections}`, `-d${seconds}s`, '--timeout=20s', server.url]);
  const requests = Number(log.match(/(\d+) requests in/)[1]);
  return { rate: Number(log.match(/Requests\/sec:\s*([\d.]+)/)[1]), cpu: (cpuNs(server.pid) - before) / requests };
}

// Starts a server and warms it up.
async function serve(command, { before = [], environment, path = '/' } = {}) {
  fs.rmSync('port', { force: true });
  const child = start(['prlimit', '--nofile=16384', ...before, 'taskset', '--cpu-list', '1', ...command], environment);
  await until(() => fs.existsSync('port') && fs.statSync('port').size, child);
  const pid = before.length ? parseInt(fs.readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8')) : child.pid;
  const server = { child, pid, url: `http://127.0.0.1:${fs.readFileSync('port')}${path}` };
  await load(server, 32, 1);
  return server;
}

// A fresh server each round, since one process differs from the next by more than what is measured.
const fresh = (command, options, counts = CONNECTIONS) => async () => {
  const server = await serve(command, options);
  const results = {};
  for (const connections of counts) results[connections] = await load(server, connections, connections > 1000 ? 2 : 1);
  await stop(server.child);
  return results;
};

function compare(what, results, way, connections, target) {
  const of = (name, field) => results[name].map((round) => round[connections][field]);
  const change = (field) => spread(percentOver(of(way, field), of('plain', field)), '%', { digits: 1, signed: true });
  const rate = Math.round(median(of('plain', 'rate'))).toLocaleString('en-US');
  row(`${what}, ${connections} connection${connections > 1 ? 's' : ''} (${rate}/s)`, `throughput ${change('rate')}; CPU a request ${change('cpu')}`, target);
}

async function launched() {
  for (const [name, command, path, counts = CONNECTIONS] of SERVERS) {
    const results = await interleaved(7, { plain: fresh(command, { path }, counts), launched: fresh(command, { path, before: record('--') }, counts) });
    for (const connections of counts) compare(`launched: ${name}`, results, 'launched', connections, '-1%');
  }
}

// The machine's speed drifts by more than the probe costs, so here both servers share the core and the second.
async function together() {
  for (const [name, command] of SERVERS.slice(0, 3)) {
    const { both } = await interleaved(7, {
      async both() {
        const pair = [await serve(command), await serve(command, { before: record('--') })];
        const changes = [];
        for (const connections of CONNECTIONS) {
          const [plain, traced] = await Promise.all(pair.map((server) => load(server, connections, 1)));
          changes.push(100 * (traced.cpu / plain.cpu - 1));
        }
        await Promise.all(pair.map((server) => stop(server.child)));
        return changes;
      },
    });
    const changes = CONNECTIONS.map((count, index) => `${count}: ${spread(both.map((round) => round[index]), '%', { digits: 1, signed: true })}`);
    row(`launched beside a plain one: ${name}, CPU a request by connections`, changes.join('; '), '+1%');
  }
}

// One server throughout. The first second after attaching, in which the budget finds its level, is left out.
async function attached() {
  const server = await serve(express);
  const under = (attach) => async () => {
    const tracer = attach && (await attach(server.pid));
    const results = {};
    await load(server, 1, 1);
    for (const connections of CONNECTIONS) results[connections] = await load(server, connections, 2);
    if (tracer) await stop(tracer, 'SIGINT');
    return results;
  };
  const results = await interleaved(7, { plain: under(), loopscope: under(attachers.loopscope), bpftrace: under(attachers.bpftrace) });
  for (const connections of CONNECTIONS) {
    compare('attached: Express', results, 'loopscope', connections, "-2%, and half of bpftrace's");
    compare('bpftrace: Express', results, 'bpftrace', connections);
  }
  await stop(server.child);
}

async function peers() {
  const mock = http.createServer((request, response) => request.resume().on('end', () => response.end('{}')));
  await once(mock.listen(0, '127.0.0.1'), 'listening');
  const counts = [1, 32];
  const withFlags = (...flags) => fresh([node, ...flags, express[1]], {}, counts);
  const withPeer = (PEER) =>
    fresh([node, '--require', `${programs}/peer.js`, express[1]], { environment: { PEER, SENTRY_MOCK: `http://key@127.0.0.1:${mock.address().port}/1` } }, counts);
  const ways = {
    "Node's trace events": withFlags('--trace-event-categories', 'node.environment,node.async_hooks,node.threadpoolwork'),
    'node --cpu-prof': withFlags('--cpu-prof'),
    '@sentry/node-native': withPeer('sentry'),
    'blocked-at': withPeer('blocked-at'),
  };
  const results = await interleaved(3, { plain: withFlags(), ...ways });
  for (const way of Object.keys(ways)) for (const connections of counts) compare(`${way}: Express`, results, way, connections);
  mock.close();
}

run(['taskset', '--all-tasks', '--pid', '--cpu-list', '0', String(process.pid)]).then(together).then(launched).then(attached).then(peers);
