// Holds inside each way of waiting that is named on the command line, after WARM rounds of it.
const http = require('node:http');
const control = require('./hold');

const { hold } = control;

async function leaf() {
  await null;
  return hold(1);
}

async function middle() {
  return 1 + (await leaf());
}

async function* produce() {
  yield await leaf();
  yield 2;
}

async function* compute() {
  await null;
  yield hold(1);
}

class Subclass extends Promise {}

function parseLater(callback) {
  process.nextTick(callback);
}

class Query {
  constructor(callback) {
    this.callback = callback;
  }
  handleRow() {
    this.callback(hold(1));
  }
}

// What TypeScript and esbuild make of an async function for targets that have none.
function downlevel(body) {
  return new Promise((resolve) => {
    const generator = body();
    const step = (value) => {
      const next = generator.next(value);
      if (next.done) resolve(next.value);
      else Promise.resolve(next.value).then(step);
    };
    step();
  });
}

let upstream;

const shapes = {
  async functions() {
    await middle();
  },
  async chain() {
    await middle()
      .then((value) => value + 1)
      .catch(() => 0)
      .finally(() => {});
  },
  async handler() {
    await Promise.resolve().then(hold).then(String);
  },
  async rejection() {
    await Promise.reject(1).catch(hold);
  },
  async all() {
    await Promise.all([1, middle()]);
  },
  async any() {
    await Promise.any([middle()]);
  },
  async race() {
    await Promise.race([middle(), new Promise(() => {})]);
  },
  async iteration() {
    for await (const value of produce()) String(value);
  },
  async generator() {
    for await (const value of compute()) String(value);
  },

  // V8 itself finds nothing, or not all, from here on.
  async returned() {
    await (async () => (async () => middle())())(); // returned
  },
  async allSettled() {
    await Promise.allSettled([middle(), 1]); // allSettled
  },
  async subclass() {
    await Subclass.resolve().then(hold); // subclass
  },
  async shared() {
    const promise = leaf();
    promise.catch(() => {});
    await promise; // shared
  },
  async resolver() {
    await new Promise((resolve) => parseLater(() => resolve(hold(1)))); // resolver
  },
  async forwarded() {
    await new Promise((resolve) => leaf().then((value) => resolve(value))); // forwarded
  },
  async operation() {
    const query = (resolve) => parseLater(Query.prototype.handleRow.bind(new Query((row) => resolve(row))));
    await new Promise(query); // operation
  },
  compiled() {
    return downlevel(function* compiled() {
      yield leaf(); // compiled
    });
  },
  thenOnly() {
    return Promise.resolve()
      .then(hold)
      .then(function thenOnly() {}); // thenOnly
  },
  async body() {
    upstream ??= await new Promise((resolve) => {
      const server = http.createServer((request, response) => response.end('1')).unref();
      server.listen(0, '127.0.0.1', () => resolve(`http://127.0.0.1:${server.address().port}`));
    });
    const reply = await fetch(upstream);
    const { parse } = JSON;
    JSON.parse = (text) => hold(parse(text));
    await reply.json(); // body
    JSON.parse = parse;
  },
  async unawaited() {
    await new Promise((resolve) => {
      globalThis.release = resolve;
      parseLater(unrelated);
    });
  },
};

function unrelated() {
  globalThis.release(hold(1));
}

async function main() {
  for (const name of process.argv.slice(2)) {
    control.warming = true;
    const rounds = Number(process.env.WARM || 0) / (name === 'body' ? 1000 : 1);
    for (let round = 0; round < rounds; round++) await shapes[name]();
    control.warming = false;
    await shapes[name]();
  }
}
main();
console.log('started');
