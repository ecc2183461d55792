// Usage: node shapes.js SHAPE. Each shape reaches hold() in a way that is hard for a stack walker.
const vm = require('node:vm');
const hold = require('./hold.js');

function leaf(now) {
  if (now) hold();
  return 1;
}

function branch(now) {
  return leaf(now) + 1;
}

function trunk(now) {
  const sum = branch(false);
  return sum + branch(now);
}

// Needs --allow-natives-syntax.
function compileThenHold(request, discard) {
  const compile = (intrinsic, subject) => new Function('subject', `%${intrinsic}(subject)`)(subject);
  for (const subject of [leaf, branch, trunk]) compile('PrepareFunctionForOptimization', subject);
  hold.armed = false;
  for (let i = 0; i < 5; i++) trunk(true);
  compile(request, trunk);
  trunk(true);
  hold.armed = true;
  hold.first = discard && (() => compile('DeoptimizeFunction', trunk));
  trunk(true);
}

class Account {
  constructor() {
    this.#audit();
  }

  #audit() {
    return this.balance;
  }

  get balance() {
    return Account.total();
  }

  static total() {
    [1].forEach(() => hold());
  }
}

function runSource(source, options) {
  vm.runInThisContext(source, { filename: '/srv/generated.js', ...options })(hold);
}

function capturing(count) {
  const names = Array.from({ length: count }, (_, i) => `v${i}`);
  runSource(`(function capturesMany(hold) {\n let ${names};\n hold();\n return () => [${names}];\n})`);
}

function recurse(depth) {
  return depth ? recurse(depth - 1) + 1 : hold();
}

const shapes = {
  calls: () => trunk(true),
  turbofan: () => compileThenHold('OptimizeFunctionOnNextCall'),
  maglev: () => compileThenHold('OptimizeMaglevOnNextCall'),
  discardedTurbofan: () => compileThenHold('OptimizeFunctionOnNextCall', true),
  discardedMaglev: () => compileThenHold('OptimizeMaglevOnNextCall', true),
  replaced() {
    hold.armed = false;
    for (let turn = 0; ; turn++) {
      hold.armed = turn === 3e7;
      leaf(true);
    }
  },
  methods: () => new Account(),
  async awaiting() {
    await null;
    const steps = function* steps() {
      yield hold();
    };
    steps().next();
  },
  inferred() {
    const routes = {};
    routes.checkout = function () {
      hold();
    };
    routes.checkout();
  },
  captures: () => capturing(10),
  capturesHundreds: () => capturing(300),
  twoByte: () => runSource('// 日本語 😀\r\n(function 計算𠮷(hold) {\r\n  "é";\u2028  hold();\r\n})', { filename: '/srv/注文 é.js' }),
  latin1: () => runSource('\n(function café(hold) {\n  hold();\n})'),
  sliced: () => runSource(`${'padding\n'.repeat(50)}\n\n(function cut(hold) {\n  hold();\n})`.slice(400)),
  offset: () => runSource('(function first(hold) { (function second() {\n  hold(); })();\n})', { lineOffset: 100, columnOffset: 7 }),
  evaluated: () => (0, eval)('(function made(hold) {\n  hold();\n})')(hold),
  wide: () => runSource(`(function long(hold) {\n${Array.from({ length: 400 }, (_, i) => `let a${i} = Math.abs(${i * 1000});\n`).join('')} hold();\n})`),
  deep: () => recurse(5000),
  named: () => runSource(`(function named(hold) { hold(); })\n${process.argv[4] ?? ''}`, { filename: process.argv[3] }),
};

setTimeout(shapes[process.argv[2]], 1);
