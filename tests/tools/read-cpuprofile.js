// Usage: node read-cpuprofile.js FILE
// Has the DevTools inside Chromium read a CPU profile, and prints the functions that it found, as JSON.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { mkdtempSync, readFileSync } = require('node:fs');

const QUIET = ['background-networking', 'component-update', 'gpu', 'quic', 'sync'].map((name) => `--disable-${name}`);
const chromium = spawn(
  'chromium',
  [
    ...['--headless', '--no-first-run', '--remote-debugging-pipe', '--host-resolver-rules=MAP * ~NOTFOUND', ...QUIET],
    `--user-data-dir=${mkdtempSync('chromium-')}`,
    ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
  ],
  { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] },
);
const [, , , requests, answers] = chromium.stdio;

let unread = '';
answers.setEncoding('utf8').on('data', (text) => {
  const messages = (unread + text).split('\0');
  unread = messages.pop();
  for (const message of messages.map((each) => JSON.parse(each))) answers.emit(`id ${message.id}`, message);
});

let lastId = 0;
async function ask(method, params, sessionId) {
  requests.write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`);
  const [{ result, error }] = await once(answers, `id ${lastId}`);
  if (error || result.exceptionDetails) throw new Error(JSON.stringify(error ?? result));
  return result;
}

// This runs in DevTools.
async function read(profile) {
  const { CPUProfileDataModel } = await import('devtools://devtools/bundled/models/cpu_profile/cpu_profile.js');
  const model = new CPUProfileDataModel.CPUProfileDataModel(profile);
  const spans = new Map();
  model.forEachFrame(
    () => {},
    (depth, node, sample, start, duration) => spans.set(node, (spans.get(node) ?? 0) + duration),
  );
  return [...spans].map(([node, ms]) => ({ ...node.callFrame, caller: node.parent?.functionName, ms }));
}

async function main() {
  const { targetId } = await ask('Target.createTarget', { url: 'about:blank' });
  const { sessionId } = await ask('Target.attachToTarget', { targetId, flatten: true });
  await ask('Page.navigate', { url: 'devtools://devtools/bundled/models/cpu_profile/cpu_profile.js' }, sessionId);
  const expression = `(${read})(${readFileSync(process.argv[2], 'utf8')})`;
  const { result } = await ask('Runtime.evaluate', { expression, awaitPromise: true, returnByValue: true }, sessionId);
  console.log(JSON.stringify(result.value));
}

main().finally(() => requests.end());
