#!/usr/bin/env node
// Runs the end-to-end tests as their schedule.tsv says. docs/testing.md explains its marks.
//
// Usage: tests/harness/run.mjs [OPTION...] [FILE...]   A FILE is a name such as "attach".
//   --folder FOLDER   where the tests are
//   --node PATH       only the tests that are marked "nodes", on each Node that is given
//   --marked MARK     only the tests with this mark, one at a time; those marked "nodes" run on each --node too
//   --sanitized       leave out those that are marked "once"
//   --check           run nothing, and fail if the schedule has a row that is wrong
// With THOROUGH=1 in the environment, neither "long" nor "once" leaves a test out.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

import { interruptBatches, runBatch } from './batch.mjs';
import { readSchedule } from './schedule.mjs';

/**
 * @typedef {import('./batch.mjs').Batch} Batch
 * @typedef {import('./batch.mjs').Result} Result
 * @typedef {import('./schedule.mjs').Test} Test
 */

// Each bats takes a while to start, but small batches keep both cores busy to the end.
const TESTS_A_BATCH = 5;

const { values: options, positionals: files } = parseArgs({
  allowPositionals: true,
  options: {
    folder: { type: 'string', default: fileURLToPath(new URL('../e2e', import.meta.url)) },
    node: { type: 'string', multiple: true },
    marked: { type: 'string' },
    sanitized: { type: 'boolean' },
    check: { type: 'boolean' },
  },
});

/** @param {Test} test */
function isWanted({ file, marks }) {
  if (files.length && !files.includes(file)) return false;
  if (options.marked) return marks.has(options.marked);
  if (options.node && !marks.has('nodes')) return false;
  return Boolean(process.env.THOROUGH) || !(marks.has('long') || (options.sanitized && marks.has('once')));
}

/** Those that cannot be split come first, being the longest. @param {Test[]} tests @returns {Batch[]} */
function batchesOf(tests) {
  /** @type {Test[][]} */
  const batches = [];
  for (const test of tests) {
    const last = batches.at(-1);
    if (last?.[0].file === test.file && (test.sharesSetup || last.length < TESTS_A_BATCH)) last.push(test);
    else batches.push([test]);
  }
  batches.sort((one, other) => Number(other[0].sharesSetup) - Number(one[0].sharesSetup));
  if (!options.marked) return batches.flatMap((tests) => (options.node ?? [undefined]).map((node) => ({ tests, node })));
  return batches.flatMap((tests) => {
    const again = tests.filter(({ marks }) => marks.has('nodes'));
    return [{ tests }, ...(again.length ? (options.node ?? []) : []).map((node) => ({ tests: again, node }))];
  });
}

/** @param {Result} result */
const label = ({ test, node }) => `${test.file}: ${test.name}${node ? ` [${node.split('/').at(-3) ?? node}]` : ''}`;

/** @type {Result[]} */
const ended = [];
/** @type {Result[]} */
const retried = [];
let interrupted = false;

/**
 * Takes batches from a queue, which other lanes may share.
 * @param {Batch[]} queue
 * @param {{mayRetry?: boolean, givesWay?: () => boolean}} [manner]
 */
async function lane(queue, { mayRetry = true, givesWay = () => false } = {}) {
  for (let batch; !interrupted && (batch = queue.shift()); ) {
    for (const result of await runBatch(batch, givesWay())) {
      // CI has all that any test needs.
      if (result.outcome === 'skipped' && process.env.CI) result.outcome = 'failed';
      const again = mayRetry && !interrupted && result.outcome === 'failed' && result.test.marks.has('timed');
      (again ? retried : ended).push(result);
      const word = again ? 'will retry' : { passed: 'ok', failed: 'not ok', skipped: 'skipped' }[result.outcome];
      console.log([`${word} ${label(result)} (${result.note})`, ...result.output].join('\n'));
    }
  }
}

/** @param {Test[]} tests */
async function runSideBySide(tests) {
  const kinds = ['alone', 'waits', 'timed', 'patient'];
  const [alone, waiting, timed, patient, unmarked] = [...kinds, undefined].map((kind) =>
    batchesOf(tests.filter(({ marks }) => kinds.find((mark) => marks.has(mark)) === kind)),
  );
  // A test with no mark has one try, and a neighbour could make cpu-starved the true cause of what it traces. So these
  // run one at a time, and whatever runs beside them gives way.
  let shielding = true;
  const shielded = lane(unmarked).then(() => (shielding = false));
  await Promise.all([
    shielded.then(() => lane(timed)).then(() => lane(waiting)).then(() => lane(patient)),
    shielded.then(() => lane(waiting)),
    lane(patient, { givesWay: () => true }).then(() => lane(timed, { givesWay: () => shielding })),
  ]);
  await lane(alone);
}

/** @param {Test[]} tests */
async function runAll(tests) {
  await (options.marked ? lane(batchesOf(tests)) : runSideBySide(tests));
  const secondTries = retried.map(({ test, node }) => ({ tests: [test], node }));
  await lane(secondTries, { mayRetry: false });
}

/** @param {Result['outcome']} outcome */
const endedAs = (outcome) => ended.filter((result) => result.outcome === outcome);

function summarise() {
  for (const result of retried) console.log(`retried: ${label(result)}`);
  for (const result of endedAs('failed')) console.log(`failed: ${label(result)}`);
  const counts = /** @type {const} */ (['passed', 'failed', 'skipped']).map((word) => `${endedAs(word).length} ${word}`);
  console.log(`${counts.join(', ')}, ${retried.length} retried, in ${Math.round(process.uptime())} s`);
}

const { tests, faults } = readSchedule(String(options.folder));
for (const fault of faults) console.error(fault);
if (options.check) process.exit(faults.length ? 1 : 0);

const wanted = tests.filter(isWanted);
const unknown = files.find((file) => !tests.some((test) => test.file === file));
if (unknown || !wanted.length) {
  console.error(unknown ? `there are no tests in ${options.folder}/${unknown}.bats` : 'the schedule leaves no test to run');
  process.exit(2);
}
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
  process.once(signal, () => {
    interrupted = true;
    interruptBatches();
  });
await runAll(wanted);
summarise();
process.exitCode = interrupted || endedAs('failed').length ? 1 : 0;
