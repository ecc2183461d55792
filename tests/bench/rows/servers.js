#!/usr/bin/env node
// What tracing takes from a server under wrk: its throughput, and its own CPU time for each request. The server has
// one core and the tracer the other: left to the scheduler, placement outweighs any tracer.
const fs = require('node:fs');
const http = require('node:http');
const { once } = require('node:events');
const { attachers, build, interleaved, median, percentOver, programs, record, row, run, sleep, spread, start, stop, until } = require('../lib/measure');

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

const proc = (pid, file) => fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
const cpuNs = (pid) => fs.readdirSync(`/proc/${pid}/task`).reduce((sum, tid) => sum + parseInt(proc(pid, `task/${tid}/schedstat`)), 0);
// wrk makes one write for each request.
const requestsOf = (client) => Number(proc(client.pid, 'io').match(/syscw: (\d+)/)[1]);
const isIdle = (server) => proc(server.pid, 'wchan').includes('poll');

// With one connection wrk and the server never run at once. On two cores they would measure how fast a core wakes.
const startClient = (server, connections) =>
  start(['prlimit', '--nofile=16384', 'taskset', '--cpu-list', connections > 1 ? '0' : '1', 'wrk', '-t1', `-c${connections}`, '-d600s', '--timeout=60s', server.url]);

// Lets a client run for a while, and its server finish what it was sent.
async function turn(server, client, ms) {
  const tracerNs = () => (server.tracer ? cpuNs(server.tracer.pid) : 0);
  const before = { requests: requestsOf(client), cpu: cpuNs(server.pid), tracer: tracerNs(), ms: performance.now() };
  client.kill('SIGCONT');
  await sleep(ms);
  client.kill('SIGSTOP');
  await until(() => isIdle(server), server.child);
  const elapsed = performance.now() - before.ms;
  const requests = requestsOf(client) - before.requests;
  return { rate: (1000 * requests) / elapsed, cpu: (cpuNs(server.pid) - before.cpu) / requests, tracer: (tracerNs() - before.tracer) / elapsed / 1e4 };
}

// The tracer is stopped between its server's turns, so that it takes nothing from the other's.
async function ownTurn(server, client, ms) {
  server.tracer?.kill('SIGCONT');
  const result = await turn(server, client, ms);
  server.tracer?.kill('SIGSTOP');
  return result;
}

// The machine's speed drifts by more than a tracer costs, so the servers take short turns. The first warms each up.
async function takeTurns(servers, connections, warmUpMs) {
  const clients = [];
  for (const server of servers) {
    clients.push(startClient(server, connections));
    await ownTurn(server, clients.at(-1), warmUpMs);
  }
  const turns = servers.map(() => []);
  const [count, ms] = connections > 1000 ? [6, 350] : [24, 50];
  while (turns[0].length < count) for (const [index, server] of servers.entries()) turns[index].push(await ownTurn(server, clients[index], ms));
  for (const [index, server] of servers.entries()) {
    server.tracer?.kill('SIGCONT');
    await stop(clients[index], 'SIGKILL');
    await sleep(connections / 25);
  }
  return turns;
}

async function serve(command, { before = [], environment, path = '/' } = {}) {
  fs.rmSync('port', { force: true });
  const child = start(['prlimit', '--nofile=16384', ...before, 'taskset', '--cpu-list', '1', ...command], environment);
  await until(() => fs.existsSync('port') && fs.statSync('port').size, child);
  const tracer = before.length ? child : undefined;
  const pid = tracer ? parseInt(proc(child.pid, `task/${child.pid}/children`)) : child.pid;
  return { child, tracer, pid, url: `http://127.0.0.1:${fs.readFileSync('port')}${path}` };
}

const field = (turns, name) => turns.map((each) => each[name]);

// `rounds` has a pair for each round: the plain server's turns, and the other's.
function compare(what, connections, rounds, target) {
  const changes = (name) => rounds.map(([plain, other]) => median(percentOver(field(other, name), field(plain, name))));
  const change = (name) => spread(changes(name), '%', { digits: 1, signed: true });
  const rate = Math.round(median(rounds.flatMap(([plain]) => field(plain, 'rate')))).toLocaleString('en-US');
  const share = median(rounds.flatMap(([, other]) => field(other, 'tracer')));
  const figures = [`throughput ${change('rate')}`, `CPU a request ${change('cpu')}`, ...(share >= 0.05 ? [`tracer ${share.toFixed(1)}% of a core`] : [])];
  row(`${what}, ${connections} connection${connections > 1 ? 's' : ''} (${rate}/s)`, figures.join('; '), target);
}

// Fresh servers each round, since one process differs from the next by more than what is measured. Which of the two
// starts and goes first matters too, so that alternates.
async function besidePlain(what, plain, other, { rounds = 8, counts = CONNECTIONS, target } = {}) {
  let swapped = true;
  const inOrder = (pair) => (swapped ? [pair[1], pair[0]] : pair);
  const { pair } = await interleaved(rounds, {
    async pair() {
      swapped = !swapped;
      const servers = [];
      for (const way of inOrder([plain, other])) servers.push(await way());
      const results = {};
      for (const connections of counts) results[connections] = inOrder(await takeTurns(servers, connections, connections === counts[0] ? 2500 : 700));
      await Promise.all(servers.map((server) => stop(server.child)));
      return results;
    },
  });
  for (const connections of counts) compare(what, connections, pair.map((round) => round[connections]), target);
}

async function launched() {
  await besidePlain('no tracing, to show the noise: Express', () => serve(express), () => serve(express), { counts: [32] });
  for (const [name, command, path, counts] of SERVERS)
    await besidePlain(`launched: ${name}`, () => serve(command, { path }), () => serve(command, { path, before: record('--') }), { counts, target: '-1%' });
}

// Tracepoints cost every process on the machine, so here one server is measured just before its tracer ends and just
// after. The first second after attaching, in which the budget finds its level, is left out.
async function attached() {
  const server = await serve(express);
  for (const connections of CONNECTIONS) {
    const client = startClient(server, connections);
    const [rounds, ms] = connections > 1000 ? [9, 1000] : [31, 200];
    await turn(server, client, 4000);
    const settledTurn = (measured) => turn(server, client, 50).then(() => turn(measured, client, ms));
    const under = (attach) => async () => {
      const tracer = await attach(server.pid);
      await turn(server, client, 1000);
      const traced = await settledTurn({ ...server, tracer });
      await stop(tracer, 'SIGINT');
      return [[await settledTurn(server)], [traced]];
    };
    const results = await interleaved(rounds, { nothing: under(() => start(['sleep', '60'])), loopscope: under(attachers.loopscope), bpftrace: under(attachers.bpftrace) });
    compare('nothing attached, to show the noise: Express', connections, results.nothing);
    compare('attached: Express', connections, results.loopscope, "-2%, and half of bpftrace's");
    compare('bpftrace: Express', connections, results.bpftrace);
    await stop(client, 'SIGKILL');
  }
  await stop(server.child);
}

async function peers() {
  const mock = http.createServer((request, response) => request.resume().on('end', () => response.end('{}')));
  await once(mock.listen(0, '127.0.0.1'), 'listening');
  const withFlags = (...flags) => () => serve([node, ...flags, express[1]]);
  const withPeer = (PEER) => () =>
    serve([node, '--require', `${programs}/peer.js`, express[1]], { environment: { PEER, SENTRY_MOCK: `http://key@127.0.0.1:${mock.address().port}/1` } });
  const ways = {
    "Node's trace events": withFlags('--trace-event-categories', 'node.environment,node.async_hooks,node.threadpoolwork'),
    'node --cpu-prof': withFlags('--cpu-prof'),
    '@sentry/node-native': withPeer('sentry'),
    'blocked-at': withPeer('blocked-at'),
  };
  for (const [name, way] of Object.entries(ways)) await besidePlain(`${name}: Express`, withFlags(), way, { rounds: 4, counts: [1, 32] });
  mock.close();
}

run(['taskset', '--all-tasks', '--pid', '--cpu-list', '0', String(process.pid)]).then(launched).then(attached).then(peers);
