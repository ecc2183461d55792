// What the benchmarks share: processes in a scratch folder, interleaved rounds, and the printing of rows.
const childProcess = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const build = path.resolve(process.env.BUILD);
const loopscope = path.join(build, 'loopscope');
const programs = path.join(__dirname, '../programs');
const running = new Set();

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench.'));
process.chdir(scratch);
process.on('SIGINT', () => process.exit(130)).on('exit', () => {
  for (const child of running) for (const signal of ['SIGTERM', 'SIGCONT']) child.kill(signal);
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});

// The child gains `output` and `errors`, as far as they have come, and `ended`, a promise.
function start([command, ...words], environment = {}) {
  const child = childProcess.spawn(command, words, { env: { ...process.env, ...environment }, stdio: ['ignore', 'pipe', 'pipe'] });
  Object.assign(child, { output: '', errors: '', ended: once(child, 'close').then(() => running.delete(child)) });
  child.stdout.on('data', (text) => (child.output += text));
  child.stderr.on('data', (text) => (child.errors += text));
  running.add(child);
  return child;
}

async function run(command, environment) {
  const child = start(command, environment);
  await child.ended;
  if (child.exitCode !== 0) throw new Error(`${command.join(' ')} failed: ${child.errors}`);
  return child.output;
}

// bpftrace now and then misses a signal.
async function stop(child, signal = 'SIGTERM') {
  child.kill(signal);
  const again = setInterval(() => child.kill(signal), 5000);
  await child.ended;
  clearInterval(again);
}

async function until(condition, child) {
  for (const deadline = Date.now() + 60000; !condition(); await sleep(2)) {
    if (Date.now() > deadline || !running.has(child)) throw new Error(`${child.spawnargs.join(' ')} is not ready: ${child.errors}`);
  }
}

const record = (...words) => [loopscope, 'record', '--force', '-o', 'trace', ...words];
const report = async () => JSON.parse(await run([loopscope, 'report', '--json', 'trace']));

async function startRecording(command) {
  const tracer = start(command);
  await until(() => tracer.errors.includes('recording to'), tracer);
  return tracer;
}

// Each attaches to a pid and returns the tracer, once it traces.
const attachers = {
  nothing: async () => start(['sleep', '600']),
  loopscope: (pid, ...options) => startRecording(record(...options, '-p', String(pid))),
  watching: (pid) => startRecording([`${build}/tests/programs/refuse`, 'bpf', ...record('-p', String(pid))]),
  async bpftrace(pid) {
    const script = fs.readFileSync(path.join(programs, 'phases.bt'), 'utf8').replaceAll('NODE', process.execPath);
    const withTracefs = 'mount -t tracefs none /sys/kernel/tracing && exec bpftrace -B line -e "$0" "$1"';
    const tracer = start(['unshare', '--mount', 'sh', '-c', withTracefs, script, String(pid)]);
    await until(() => tracer.output.includes('tracing'), tracer);
    return tracer;
  },
};

// Runs a program that waits for the file "go", and returns the number that it prints.
async function figureOf(command, { before = [], environment, attach } = {}) {
  for (const file of ['go', 'ready']) fs.rmSync(file, { force: true });
  const child = start([...before, ...command], environment);
  await until(() => fs.existsSync('ready'), child);
  const tracer = attach && (await attach(child.pid));
  // By now loopscope has read the symbols, which it does once.
  await sleep(250);
  fs.writeFileSync('go', '');
  await child.ended;
  if (tracer) await stop(tracer, 'SIGINT');
  if (child.exitCode !== 0) throw new Error(`${command.join(' ')} failed: ${child.errors}`);
  return parseFloat(child.output);
}

// Runs each way once a round, in an order that turns, and returns each way's results.
async function interleaved(rounds, ways) {
  const names = Object.keys(ways);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < Number(process.env.ROUNDS ?? rounds); round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length];
      results[name].push(await ways[name]());
    }
  }
  return results;
}

function quantile(values, share) {
  const sorted = [...values].sort((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return sorted[Math.floor(at)] + (at % 1) * (sorted[Math.ceil(at)] - sorted[Math.floor(at)]);
}
const median = (values) => quantile(values, 0.5);

// The median, and the middle half of the rounds.
function spread(values, unit, { digits = 0, signed = false } = {}) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: signed ? 'exceptZero' : 'auto' };
  const show = (share) => quantile(values, share).toLocaleString('en-US', options);
  return `${show(0.5)}${unit} (${show(0.25)} to ${show(0.75)})`;
}

// Round by round, against the same round's plain run.
const minus = (values, plain) => values.map((value, round) => value - plain[round]);
const percentOver = (values, plain) => values.map((value, round) => 100 * (value / plain[round] - 1));
const row = (what, measured, target = '') => console.log([what, measured, target].join('\t'));

function showTwins(what, rounds, target) {
  const all = (name) => rounds.map((round) => round[name]);
  const share = median(all('tracer'));
  const plain = Math.round(median(all('plainNs'))).toLocaleString('en-US');
  const tracer = share >= 0.05 ? `; tracer ${share.toFixed(1)}% of a core` : '';
  row(`${what} (${plain} ns of CPU each)`, spread(all('percent'), '%', { digits: 1, signed: true }) + tracer, target);
}

// Of all its threads.
const cpuNs = (pid) =>
  fs.readdirSync(`/proc/${pid}/task`).reduce((sum, tid) => sum + parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'utf8')), 0);

// In percent, for each of a few seconds.
async function coreShare(pid, seconds = 5) {
  const shares = [];
  while (shares.length < seconds) {
    const before = cpuNs(pid);
    await sleep(1000);
    shares.push((cpuNs(pid) - before) / 1e7);
  }
  return shares;
}

function idleServers(count) {
  const idle = 'setInterval(() => {}, 1000); net.createServer().listen(0, "127.0.0.1"); process.stdin.resume().on("end", process.exit)';
  return [process.execPath, '-e', `for (let n = 1; n < ${count}; n++) child_process.spawn(process.execPath, ["-e", process.argv[1]])`, idle];
}

// Runs the part that was asked for, or else all of them.
async function parts(all) {
  const wanted = process.env.PART;
  if (wanted && !all[wanted]) {
    console.error(`the parts are ${Object.keys(all).join(', ')}`);
    process.exit(wanted === 'list' ? 0 : 2);
  }
  for (const part of wanted ? [all[wanted]] : Object.values(all)) await part();
}

module.exports = {
  attachers, build, coreShare, cpuNs, figureOf, idleServers, interleaved, loopscope, median, minus, parts, percentOver, programs, record,
  report, row, run, showTwins, sleep, spread, start, stop, until,
};
