// Usage: crowd.js STALLS MILLISECONDS. Keeps 50 requests of six routes in flight, under Express and Fastify, and
// makes garbage all the while. Each stalls once, in a tick of its own, and so does a timer now and then. At the
// end, truth.json says who was working when.
const { readFileSync, writeFileSync } = require('node:fs');
const { Agent, get } = require('node:http');
const express = require('express')();
const fastify = require('fastify')();

const [stalls, milliseconds] = process.argv.slice(2).map(Number);
const IN_FLIGHT = 50;
const kept = new Array(200000);
const truth = [];
const waiting = [];
let slot = 0;

const now = () => Number(process.hrtime.bigint());
// It counts time on a CPU, so that a busy machine cannot take the blame.
const ran = () => parseInt(readFileSync('/proc/thread-self/schedstat', 'latin1')) / 1e6;

function stall(name) {
  const start = now();
  for (const end = ran() + milliseconds; ran() < end; )
    for (let i = 0; i < 20000; i++) kept[slot++ % kept.length] = { slot, list: [i, i] };
  truth.push({ name, start, end: now() });
  return name;
}

let ticks = 0;
setInterval(() => {
  if (++ticks % 20 === 0) stall('timer');
  // The ticks around that one stay empty, so that the stall is the timer's alone.
  else if (ticks % 20 > 1 && ticks % 20 < 18 && waiting.length >= IN_FLIGHT / 2) setImmediate(waiting.shift());
}, 1);

const turn = () => new Promise((resolve) => waiting.push(resolve));

async function inTurn(name) {
  await turn();
  return stall(name);
}

async function* inTurns(name) {
  yield await inTurn(name);
}

express.get('/awaited/:id', async (request, response) => response.end(await inTurn('awaited')));
express.get('/chained/:id', (request, response) => {
  turn()
    .then(() => stall('chained'))
    .then((text) => response.end(text));
});
express.get('/called/:id', (request, response) => waiting.push(() => response.end(stall('called'))));
fastify.get('/gathered/:id', async () => (await Promise.all([1, inTurn('gathered')])).join());
fastify.get('/iterated/:id', async () => {
  for await (const text of inTurns('iterated')) return text;
});
fastify.get('/resolved/:id', () => new Promise((resolve) => waiting.push(() => resolve(stall('resolved')))));

function finish() {
  writeFileSync('truth.json', JSON.stringify(truth));
  process.exit();
}

function crowd(routes) {
  const agent = new Agent({ keepAlive: true });
  let sent = 0;
  let answered = 0;
  const send = () => {
    const [route, server] = routes[(sent++ + (sent >> 3)) % routes.length];
    get({ host: '127.0.0.1', port: server.address().port, path: `/${route}/${sent}`, agent }, (reply) =>
      reply.resume().on('end', () => (++answered < stalls ? send() : finish())),
    );
  };
  for (let i = 0; i < IN_FLIGHT; i++) send();
}

const first = express.listen(0, '127.0.0.1', async () => {
  await fastify.listen({ host: '127.0.0.1', port: 0 });
  crowd([
    ...['awaited', 'chained', 'called'].map((route) => [route, first]),
    ...['gathered', 'iterated', 'resolved'].map((route) => [route, fastify.server]),
  ]);
});
