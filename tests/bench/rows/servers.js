#!/usr/bin/env node
// What tracing adds to a server's CPU time for each request, under wrk. lib/twins.js has the method.
const http = require('node:http');
const { once } = require('node:events');
const { attachers, build, parts, programs, showTwins } = require('../lib/measure');
const { byTurns, leaveTheirCore, server, sideBySide } = require('../lib/twins');

const node = process.execPath;
const EXPRESS = `${programs}/../../programs/express-server.js`;
const bare = [node, `${programs}/http-server.js`];
const SERVERS = {
  express: { title: 'Express', command: [node, EXPRESS], counts: [1, 32, 5000] },
  http: { title: 'bare http', command: bare, counts: [1, 32, 5000] },
  echo: { title: 'C echo', command: [`${build}/tests/bench/echo-server`], counts: [1, 32, 5000] },
  promises: { title: 'promise-heavy http', command: bare, counts: [32], path: '/promises' },
};

const at = (connections) => `${connections} connection${connections > 1 ? 's' : ''}`;
// A server takes a while to come round to each of thousands of connections.
const pace = (connections, rounds) => (connections > 1000 ? { rounds, ms: 4000 } : {});
const express = (connections, flags = [], environment) => () => server([node, ...flags, EXPRESS], { connections, environment });

async function withPeer(PEER, connections) {
  const mock = http.createServer((request, response) => request.resume().on('end', () => response.end('{}')));
  await once(mock.listen(0, '127.0.0.1'), 'listening');
  const environment = { PEER, SENTRY_MOCK: `http://key@127.0.0.1:${mock.address().port}/1` };
  const rounds = await sideBySide(express(connections, ['--require', `${programs}/peer.js`], environment), express(connections), { rounds: 4 });
  mock.close();
  return rounds;
}

const all = {};
function add(name, what, measure, target) {
  all[name] = async () => showTwins(what, await measure(), target);
}

add('noise-attached', `nothing attached, to show the noise: Express, ${at(32)}`, () => byTurns(express(32), attachers.nothing));
for (const count of SERVERS.express.counts) {
  add(`attached-${count}`, `attached: Express, ${at(count)}`, () => byTurns(express(count), attachers.loopscope, pace(count, 5)), '+1%');
  add(`bpftrace-${count}`, `bpftrace's uprobes: Express, ${at(count)}`, () => byTurns(express(count), attachers.bpftrace, { rounds: 4, ...pace(count, 3) }));
}
add('noise-launched', `nothing launched, to show the noise: Express, ${at(32)}`, () => sideBySide(express(32), express(32)));
for (const [name, { title, command, counts, path }] of Object.entries(SERVERS)) {
  for (const connections of counts) {
    const twin = (launched) => () => server(command, { connections, path, launched });
    add(`launched-${name}-${connections}`, `launched: ${title}, ${at(connections)}`, () => sideBySide(twin(true), twin(false), pace(connections, 6)), '+1%');
  }
}
const TRACE_EVENTS = ['--trace-event-categories', 'node.environment,node.async_hooks,node.threadpoolwork'];
for (const count of [1, 32]) {
  add(`trace-events-${count}`, `Node's trace events: Express, ${at(count)}`, () => sideBySide(express(count, TRACE_EVENTS), express(count), { rounds: 4 }));
  add(`sentry-${count}`, `@sentry/node-native: Express, ${at(count)}`, () => withPeer('sentry', count));
  add(`blocked-at-${count}`, `blocked-at: Express, ${at(count)}`, () => withPeer('blocked-at', count));
}

leaveTheirCore().then(() => parts(all));
