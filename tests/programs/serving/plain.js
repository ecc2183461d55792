// A server of Node's own, with no framework: http, https, http2, or http2-streams. The query says where it holds.
const { readFile, readFileSync, writeFileSync } = require('node:fs');
const http = require('node:http');
const { Worker } = require('node:worker_threads');
const { announce, hold } = require('./hold');

const open = new Set();
let shared;

async function load() {
  await new Promise(setImmediate);
  return hold('');
}

function beat(response) {
  response.end(hold(''));
}

function heartbeat() {
  clearInterval(this);
  for (const response of open) beat(response);
  open.clear();
}

// As p-limit does it: a job that has ended starts the next before its own caller goes on.
const jobs = [];
async function runJob(job, resolve) {
  resolve(await job());
  jobs.shift()?.();
}

const anonymousJob = () => hold('');

const places = {
  now: (request, response) => response.end(hold('')),
  awaited: async (request, response) => response.end(await load()),
  then: (request, response) => load().then((text) => response.end(text)),
  callback: (request, response) => readFile(__filename, () => response.end(hold(''))),
  body: (request, response) => request.resume().on('end', () => response.end(hold(''))),
  async timed(request, response) {
    response.end(await new Promise((resolve) => setTimeout(() => resolve(hold('')), 1)));
  },
  async ahead(request, response) {
    const job = async () => {
      while (jobs.length === 0) await new Promise(setImmediate);
      return request.url;
    };
    writeFileSync('ahead', '');
    response.end(await new Promise((resolve) => runJob(job, resolve)));
  },
  async queued(request, response) {
    response.end(await new Promise((resolve) => jobs.push(() => runJob(anonymousJob, resolve))));
  },
  // It is answered together with the next request, of another route.
  async shared(request, response) {
    if (shared) shared.start();
    else {
      let start;
      shared = Object.assign(new Promise((resolve) => (start = resolve)).then(load), { start });
    }
    response.end(await shared);
  },

  // None of these serves the request, though it is open or captured.
  interval(request, response) {
    open.add(response);
    setInterval(heartbeat, 25);
  },
  timer: (request, response) => setTimeout(() => response.end(hold('')), 7),
  ended(request, response) {
    response.end();
    setImmediate(() => hold(request.url));
  },
  message(request, response) {
    open.add(response);
    startWorker();
  },
};

function startWorker() {
  new Worker('require("node:worker_threads").parentPort.postMessage(1)', { eval: true }).on('message', function received() {
    hold();
    for (const response of open) response.end();
    open.clear();
  });
}

const placeOf = (target) => /[?&]at=(\w+)/.exec(target)?.[1] ?? 'now';

function serve(request, response) {
  places[placeOf(request.url)](request, response);
}

async function serveStream(stream, headers) {
  const text = placeOf(headers[':path']) === 'now' ? hold('') : await load();
  stream.respond();
  stream.end(text);
}

const servers = {
  http: () => http.createServer(serve),
  https: () => require('node:https').createServer({ key: readFileSync('key.pem'), cert: readFileSync('cert.pem') }, serve),
  http2: () => require('node:http2').createServer(serve),
  'http2-streams': () => require('node:http2').createServer().on('stream', serveStream),
};
const kind = process.argv[2];
announce(servers[kind](), kind === 'http' ? ['now', 'awaited', 'then', 'body'].map((place) => `/?at=${place}`) : []);
