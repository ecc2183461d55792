// Usage: node random-scripts.js FIRST-SEED COUNT
// Makes seeded scripts that mix Node's ways of saying "later" without racing, and checks that `loopscope learn`
// steps through each in the order that plain Node prints, with each callback in its queue and phase, and that
// the laws of step-laws.js hold.
const assert = require('node:assert');
const { execFileSync } = require('node:child_process');
const { writeFileSync } = require('node:fs');
const checkLaws = require('./step-laws.js');

function generate(seed) {
  let state = seed * 2654435761 + 1;
  const below = (limit) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return (state >>> 16) % limit;
  };
  const pick = (choices) => choices[below(choices.length)];
  const expected = new Map();

  // Only the holder of the baton may go back to the loop, so nothing races. `turns` is how often it still may.
  function body(phase, depth, turns) {
    const count = depth > 2 ? 0 : below(4);
    const holder = below(count + 1);
    const parts = Array.from({ length: count }, (_, i) => microtask(phase, depth + 1, i === holder ? turns : 0));
    if (turns && holder === count) parts.splice(below(count + 1), 0, macrotask(phase, turns - 1));
    return parts.join('\n');
  }

  function callback(queue, phase, depth, turns, { lead = '', tail = '', suffix = '' } = {}) {
    const name = `c${expected.size}`;
    expected.set(name, { queue, phase, name: name + suffix });
    return `function ${name}() {\n${lead}console.log('${name}');\n${body(phase, depth, turns)}\n${tail}}`;
  }

  function microtask(phase, depth, turns) {
    const promise = (options, held = turns) => callback('promises', phase, depth, held, options);
    const awaiting = (value) => `(async ${promise({ lead: `await ${value};\n`, suffix: ' resumes' })})();`;
    return pick([
      () => `process.nextTick(${callback('nextTick', phase, depth, turns)});`,
      () => `process.nextTick(${callback('nextTick', phase, depth, turns)});`,
      () => `queueMicrotask(${promise()});`,
      () => `Promise.resolve().then(${promise()});`,
      () => `Promise.resolve().then(${promise({ tail: 'return Promise.resolve();\n' }, 0)}).then(${promise()});`,
      () => `Promise.reject(1).then(function skipped() {}).catch(${promise()});`,
      () => `Promise.all([1, Promise.resolve()]).finally(${promise()});`,
      () => `Promise.${pick(['race', 'any', 'allSettled'])}([Promise.resolve(), 2]).then(${promise()});`,
      () => `new Promise((resolve) => resolve(Promise.resolve())).then(${promise()});`,
      () => `(async () => Promise.resolve())().finally(null).then(${promise()});`,
      () => awaiting(pick(['null', 'Promise.resolve()', '{ then(resolve) { resolve(); } }'])),
    ])();
  }

  function macrotask(from, turns) {
    const timer = (delay, held) => `setTimeout(${callback('timers', 'timers', 0, held)}, ${delay});`;
    const immediate = (held) => `setImmediate(${callback('immediates', 'check', 0, held)});`;
    const io = () => callback('I/O', 'poll', 0, turns);
    return pick([
      () => timer(0, 0) + timer(below(4), turns),
      () => immediate(0) + immediate(0) + immediate(turns),
      () => (from === 'poll' ? timer(0, turns) + immediate(0) : immediate(turns)),
      () => `clearTimeout(setTimeout(function never() {}, 1));${timer(1, turns)}`,
      () => `{ const t = setInterval(${callback('timers', 'timers', 0, turns, { lead: 'clearInterval(t);\n' })}, 1); }`,
      () => `fs.${pick(['stat', 'readFile'])}(process.argv[1], ${io()});`,
      () => `crypto.pbkdf2('a', 'b', 1, 8, 'sha256', ${io()});`,
      () => `fs.promises.stat('.').then(${callback('promises', 'poll', 0, turns)});`,
      () => `net.connect('./no-socket').destroy().on('close', ${callback('closing', 'closing', 0, turns)});`,
    ])();
  }

  const module = seed % 2 === 1;
  const load = (name) => (module ? `import ${name} from 'node:${name}';` : `const ${name} = require('node:${name}');`);
  const text = [...['crypto', 'fs', 'net'].map(load), body('main', 0, 5)].join('\n');
  return { file: `seed-${seed}.${module ? 'mjs' : 'cjs'}`, text, expected };
}

function check(seed) {
  const { file, text, expected } = generate(seed);
  writeFileSync(file, text);
  const plain = execFileSync('node', [file], { encoding: 'utf8' }).split('\n').slice(0, -1);
  assert.strictEqual(plain.length, expected.size, `${file}: a callback did not run`);
  const { steps } = JSON.parse(execFileSync('loopscope', ['learn', '--json', file], { maxBuffer: 1e8 })).runs[0];
  const [main] = steps;
  assert.deepStrictEqual([main.queue, steps.at(-1).queue], ['main', 'exit'], file);
  if (file.endsWith('.cjs')) assert.strictEqual(main.phase, 'startup', file);

  const wanted = plain.map((line) => {
    const { name, queue, phase } = expected.get(line);
    return `${line}\n ${name} ${queue} ${phase === 'main' ? main.phase : phase}`;
  });
  checkLaws(steps);
  const own = steps.slice(1, -1).filter((step) => step.output || /^c\d/.test(step.name));
  assert.deepStrictEqual(own.map(({ output, name, queue, phase }) => `${output} ${name} ${queue} ${phase}`), wanted);
  return own.length;
}

const [first, count] = process.argv.slice(2).map(Number);
let callbacks = 0;
for (let seed = first; seed < first + count; seed++) {
  try {
    callbacks += check(seed);
  } catch (error) {
    console.error(`seed ${seed}: ${error.message}`);
    process.exitCode = 1;
  }
}
console.log(`${count} scripts, ${callbacks} callbacks`);
