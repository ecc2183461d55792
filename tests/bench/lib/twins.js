// A measure that can tell 1%. A machine's speed drifts by more than that from one second to the next, so two copies of
// a program run at once on one core, where every drift falls on both, and their CPU times for a unit of work are
// compared. One process also differs from the next, so where it can the tracer changes sides, which cancels that too.
//
// A twin is { pid, done(), stop() }, where done() counts its work so far.
const fs = require('node:fs');
const { cpuNs, interleaved, programs, record, run, sleep, start, stop, until } = require('./measure');

const ON_THEIR_CORE = ['taskset', '--cpu-list', '1'];
const MANY_FILES = ['prlimit', '--nofile=16384'];
const proc = (pid, file) => fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');

// Tracers and clients are our children, and so have the other core.
const leaveTheirCore = () => run(['taskset', '--all-tasks', '--pid', '--cpu-list', '0', String(process.pid)]);

async function startTwin(command, file, { launched, environment }) {
  fs.rmSync(file, { force: true });
  const child = start([...MANY_FILES, ...(launched ? record('--') : []), ...ON_THEIR_CORE, ...command], environment);
  await until(() => fs.existsSync(file) && fs.statSync(file).size, child);
  const pid = launched ? parseInt(proc(child.pid, `task/${child.pid}/children`)) : child.pid;
  return { child, pid, tracer: launched ? child : undefined, stop: () => stop(child) };
}

// A server under wrk, which makes one write for each request.
async function server(command, { connections, path = '/', ...options }) {
  const twin = await startTwin(command, 'port', options);
  const url = `http://127.0.0.1:${fs.readFileSync('port')}${path}`;
  const client = start([...MANY_FILES, 'wrk', '-t1', `-c${connections}`, '-d600s', '--timeout=60s', url]);
  return { ...twin, done: () => Number(proc(client.pid, 'io').match(/syscw: (\d+)/)[1]), stop: () => stop(client, 'SIGKILL').then(twin.stop) };
}

// A kind of work from programs/endless.js.
async function worker(kind, options = {}) {
  const twin = await startTwin([process.execPath, `${programs}/endless.js`, kind], 'ready', options);
  async function done() {
    twin.child.output = '';
    process.kill(twin.pid, 'SIGUSR2');
    await until(() => twin.child.output.endsWith('\n'), twin.child);
    return Number(twin.child.output);
  }
  return { ...twin, done };
}

// Each twin's CPU nanoseconds for a unit of work, and the tracer's share of a core in percent.
async function measure(twins, ms, tracer) {
  const read = () => Promise.all(twins.map(async (twin) => ({ done: await twin.done(), cpu: cpuNs(twin.pid) })));
  const tracerNs = () => (tracer ? cpuNs(tracer.pid) : 0);
  const [before, tracerBefore, begin] = [await read(), tracerNs(), performance.now()];
  await sleep(ms);
  const each = (await read()).map(({ done, cpu }, index) => (cpu - before[index].cpu) / (done - before[index].done));
  return { each, tracer: (tracerNs() - tracerBefore) / (performance.now() - begin) / 1e4 };
}

// One pair of twins. A round attaches to each in turn, and gives { percent, ns, plainNs, tracer }.
async function byTurns(makeTwin, attach, { rounds = 9, warmUpMs = 5000, ms = 1500 } = {}) {
  const twins = [await makeTwin(), await makeTwin()];
  await sleep(warmUpMs);
  async function turn(traced, plain) {
    const tracer = await attach(traced.pid);
    // The budget has found its level, and the symbols have been read.
    await sleep(500);
    const result = await measure([traced, plain], ms, tracer);
    await stop(tracer, 'SIGINT');
    return result;
  }
  const { round } = await interleaved(rounds, {
    async round() {
      const [first, second] = [await turn(twins[0], twins[1]), await turn(twins[1], twins[0])];
      const ratio = Math.sqrt((first.each[0] / first.each[1]) * (second.each[0] / second.each[1]));
      return summary(ratio, first.each[1], (first.tracer + second.tracer) / 2);
    },
  });
  await Promise.all(twins.map((twin) => twin.stop()));
  return round;
}

// For what cannot change sides: a fresh pair each round, with either started first. With `attach`, the pair is
// measured before it too, which cancels the difference between the two.
async function sideBySide(makeOther, makePlain, { rounds = 8, warmUpMs = 4000, ms = 1500, attach } = {}) {
  let swapped = false;
  const { round } = await interleaved(rounds, {
    async round() {
      swapped = !swapped;
      const twins = swapped ? [await makePlain(), await makeOther()].reverse() : [await makeOther(), await makePlain()];
      await sleep(warmUpMs);
      const before = attach ? (await measure(twins, ms)).each : [1, 1];
      const attached = await attach?.(twins[0].pid, twins);
      if (attached) await sleep(500);
      const { each, tracer } = await measure(twins, ms, attached ?? twins[0].tracer);
      if (attached) await stop(attached, 'SIGINT');
      await Promise.all(twins.map((twin) => twin.stop()));
      return summary(each[0] / each[1] / (before[0] / before[1]), each[1], tracer);
    },
  });
  return round;
}

const summary = (ratio, plainNs, tracer) => ({ percent: 100 * (ratio - 1), ns: (ratio - 1) * plainNs, plainNs, tracer });

module.exports = { byTurns, leaveTheirCore, server, sideBySide, worker };
