// Usage: node quizzes.js SCRIPT...
// Checks `loopscope learn` against the right answers in each script's opening comments. Each is "// WHAT: PATTERN",
// with a regular expression that must match all of what it names, or for `why` a part.
const assert = require('node:assert');
const { execFileSync } = require('node:child_process');
const { readFileSync } = require('node:fs');
const checkLaws = require('./step-laws.js');

function stepNamed(steps, name) {
  const step = steps.find((candidate) => candidate.name === name);
  assert.ok(step, `no step is named ${name}`);
  return step;
}

const labels = (queue) => queue.first.map(({ name }) => name).join('; ');
const moment = ({ kind, code, stack }) =>
  [kind, code.line, ...(stack.length > 1 ? ['on'] : []), ...stack.slice(1).map((call) => call.split(':').at(-1))].join(' ');

// The descriptors that epoll is said to have reported in the same tick.
const readsBeside = (steps, { tick }) => steps.filter((step) => step.tick === tick && /readable|same read/.test(step.trigger));

const QUESTIONS = [
  [/^steps$/, (steps) => steps.filter((step) => !step.housekeeping).map(({ name }) => name).join(' / ')],
  [/^after (.*) without housekeeping, (.*)$/, (steps, name, queue) => labels(stepNamed(steps, name).waiting_without_housekeeping[queue])],
  [/^after (.*), (.*)$/, (steps, name, queue) => labels(stepNamed(steps, name).waiting[queue])],
  [/^(why|queue|phase) (.*)$/, (steps, field, name) => stepNamed(steps, name)[field]],
  [/^moments (.*)$/, (steps, name) => stepNamed(steps, name).moments.map(moment).join(' / ')],
  [/^printed by each moment of (.*)$/, (steps, name) => stepNamed(steps, name).moments.map((at) => at.characters_printed).join(' ')],
  [/^reads beside (.*)$/, (steps, name) => String(readsBeside(steps, stepNamed(steps, name)).length)],
  [/^lines (.*)$/, (steps, name) => {
    const { code, scheduled } = stepNamed(steps, name);
    return `${code.line}-${code.last_line} from ${scheduled.line}`;
  }],
];

function check(file) {
  const [, ...answers] = /^(\/\/.*\n)+/.exec(readFileSync(file, 'utf8'))[0].trimEnd().split('\n');
  assert.ok(answers.length, 'it has no answers');
  const { steps } = JSON.parse(execFileSync('loopscope', ['learn', '--json', file], { input: 'Ann\n', maxBuffer: 1e8 })).runs[0];
  checkLaws(steps);
  for (const answer of answers) {
    const [, what, wanted] = /^\/\/ (.*?): ?(.*)$/.exec(answer);
    const [pattern, ask] = QUESTIONS.find(([candidate]) => candidate.test(what));
    const found = ask(steps, ...pattern.exec(what).slice(1));
    assert.ok(new RegExp(what.startsWith('why') ? wanted : `^(${wanted})$`).test(found), `${answer}\n  but found: ${found}`);
  }
}

for (const file of process.argv.slice(2)) {
  try {
    check(file);
  } catch (error) {
    console.error(`${file}: ${error.message}`);
    process.exitCode = 1;
  }
}
console.log(`${process.argv.length - 2} scripts`);
