// Usage: crowd.js STALLS MILLISECONDS. Keeps 50 requests of six routes in flight, under Express and Fastify, and
// makes garbage all the while. Each stalls once, in a tick of its own and in a function that is named after its
// route. So does a timer, now and then.
const { Agent, get } = require('node:http');
const express = require('express')();
const fastify = require('fastify')();

const [stalls, milliseconds] = process.argv.slice(2).map(Number);
const IN_FLIGHT = 50;
const kept = new Array(200000);
let slot = 0;

// Each is compiled on its own, so that it has its name and is the innermost function of the application.
function stallNamed(name) {
  const source = `(function ${name}(kept, slot, milliseconds) {
    for (const end = performance.now() + milliseconds; performance.now() < end; )
      for (let i = 0; i < 1000; i++) kept[slot++ % kept.length] = { slot, list: [i, i] };
    return slot % kept.length;
  })`;
  const stall = require('node:vm').runInThisContext(source, { filename: `${__dirname}/${name}.js` });
  return () => String((slot = stall(kept, slot, milliseconds)));
}
const stall = Object.fromEntries(
  ['awaited', 'chained', 'gathered', 'called', 'iterated', 'resolved', 'timer'].map((name) => [name, stallNamed(name)]),
);

const waiting = [];
const turn = () => new Promise((resolve) => waiting.push(resolve));
let ticks = 0;
setInterval(() => (++ticks % 20 ? waiting.length >= IN_FLIGHT / 2 && setImmediate(waiting.shift()) : stall.timer()), 1);

async function inTurn(work) {
  await turn();
  return work();
}

async function* inTurns(work) {
  yield await inTurn(work);
}

express.get('/awaited/:id', async (request, response) => response.end(await inTurn(stall.awaited)));
express.get('/chained/:id', (request, response) => void turn().then(stall.chained).then((text) => response.end(text)));
express.get('/called/:id', (request, response) => waiting.push(() => response.end(stall.called())));
fastify.get('/gathered/:id', async () => (await Promise.all([1, inTurn(stall.gathered)])).join());
fastify.get('/iterated/:id', async () => {
  for await (const text of inTurns(stall.iterated)) return text;
});
fastify.get('/resolved/:id', () => new Promise((resolve) => waiting.push(() => resolve(stall.resolved()))));

async function main() {
  await fastify.listen({ host: '127.0.0.1', port: 0 });
  const server = await new Promise((resolve) => express.listen(0, '127.0.0.1', function () { resolve(this); }));
  const [first, second] = [server, fastify.server].map((each) => each.address().port);
  const routes = Object.entries({ awaited: first, chained: first, called: first, gathered: second, iterated: second, resolved: second });
  const agent = new Agent({ keepAlive: true });
  let sent = 0;
  let answered = 0;
  const send = () => {
    const [route, port] = routes[(sent++ * 7 + (sent >> 3)) % routes.length];
    get({ host: '127.0.0.1', port, path: `/${route}/${sent}?token=opensesame`, agent }, (reply) =>
      reply.resume().on('end', () => (++answered < stalls ? send() : process.exit())),
    );
  };
  for (let i = 0; i < IN_FLIGHT; i++) send();
  console.log('started');
}
main();
