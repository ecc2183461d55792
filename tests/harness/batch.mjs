// Runs some tests of one file in one bats, and says how each ended.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

// bats limits each test, but waits for ever on a process that a test left holding its output.
const MINUTES_A_BATCH = process.env.THOROUGH ? 60 : 8;

/**
 * @typedef {import('./schedule.mjs').Test} Test
 * @typedef {{tests: Test[], node?: string}} Batch
 * @typedef {object} Result
 * @property {Test} test
 * @property {string} [node]
 * @property {'passed' | 'failed' | 'skipped'} outcome
 * @property {string} note  its time, and why it was skipped
 * @property {string[]} output
 */

/** @type {Set<number>} */
const groups = new Set();

/** @param {number} group @param {NodeJS.Signals} signal */
function signalGroup(group, signal) {
  try {
    process.kill(-group, signal);
  } catch {
    // It has ended.
  }
}

/** On SIGINT, bats runs each test's teardown. */
export function interruptBatches() {
  for (const group of groups) signalGroup(group, 'SIGINT');
}

/** A test that bats does not report has failed. @param {Batch} batch @param {string} tap @returns {Result[]} */
function readTap({ tests, node }, tap) {
  /** @type {Result[]} */
  const results = tests.map((test) => ({ test, node, outcome: 'failed', note: 'did not finish', output: [] }));
  let current = results[0];
  for (const line of tap.split('\n')) {
    const [, verdict, number] = /^(ok|not ok) (\d+) /.exec(line) ?? [];
    if (!verdict) {
      if (line && line !== `1..${tests.length}`) current.output.push(line);
      continue;
    }
    // A failed teardown_file takes the number after the last test's.
    current = results[Math.min(Number(number), results.length) - 1];
    const [, ms, comment = ''] = / in (\d+)ms(?: # (.*))?$/.exec(line) ?? [];
    current.outcome = verdict === 'not ok' ? 'failed' : comment.startsWith('skip') ? 'skipped' : 'passed';
    current.note = ms ? `${(Number(ms) / 1000).toFixed(1)} s${comment && `, ${comment}`}` : line;
  }
  return results;
}

// The kernel shares the cores between sessions first, and each bats has its own.
const GIVING_WAY = ['sh', '-c', '{ echo 10 >/proc/self/autogroup; } 2>/dev/null; exec nice -n 10 "$@"', 'sh'];

/** @param {Batch} batch @param {boolean} givesWay  to other tests @returns {Promise<Result[]>} */
export async function runBatch(batch, givesWay) {
  const names = batch.tests.map(({ name }) => name.replace(/[\\^$.*+?()[{|]/g, '\\$&'));
  const options = ['--tap', '--timing', '--print-output-on-failure', '--filter', `^(${names.join('|')})$`];
  const [command, ...words] = [...(givesWay ? GIVING_WAY : []), 'bats', ...options, batch.tests[0].path];
  const bats = spawn(command, words, {
    env: { ...process.env, ...(batch.node && { NODE: batch.node }) },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  await once(bats, 'spawn');
  const group = Number(bats.pid);
  groups.add(group);
  let tap = '';
  let errors = '';
  bats.stdout.setEncoding('utf8').on('data', (text) => (tap += text));
  bats.stderr.setEncoding('utf8').on('data', (text) => (errors += text));
  const deadline = setTimeout(() => {
    errors += `# bats was killed after ${MINUTES_A_BATCH} minutes\n`;
    signalGroup(group, 'SIGKILL');
    bats.stdout.destroy();
    bats.stderr.destroy();
  }, MINUTES_A_BATCH * 60_000);
  const [status] = await once(bats, 'close');
  clearTimeout(deadline);
  groups.delete(group);

  const results = readTap(batch, `${tap}\n${errors}`);
  if (status !== 0 && !results.some(({ outcome }) => outcome === 'failed'))
    Object.assign(results[results.length - 1], { outcome: 'failed', note: 'passed, but bats then failed' });
  return results;
}
