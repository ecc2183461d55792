// Loaded with --require before a student's script, to log its steps. It must not change the order of anything, so
// it wraps no callback and rewrites no source: it listens to Node's hooks and V8's debugger, and reads the stack.
'use strict';

const { EventEmitter } = require('node:events');
const { inspect } = require('node:util');
const { isMainThread } = require('node:worker_threads');

if (process.execArgv.includes(__filename)) process.execArgv.splice(process.execArgv.indexOf(__filename) - 1, 2);

const { findFunction, isPreload, sourceOf, stack } = require('./code.cjs');
const { bytesPrinted, log, notice, now, settings, stopAt } = require('./log.cjs');
const moments = require('./moments.cjs');
const promises = require('./promises.cjs');
const resources = require('./resources.cjs');
const spyOn = require('./spy.cjs');
const steps = require('./steps.cjs');

function onOutput() {
  const frames = stack();
  steps.observe(frames);
  moments.glimpse(frames);
  const step = steps.running();
  if (step && !step.own && steps.hasBegun()) steps.claim(step); // As when console.log itself is the listener.
  if (bytesPrinted() > settings.output_bytes) stopAt('output');
}

/** @param {unknown[]} args */
function onListener([event, added]) {
  const listener = Object(added).listener ?? added; // `once` wraps it.
  if (typeof listener !== 'function' || !findFunction(listener)) return;
  const site = steps.siteOf();
  const code = site?.direct && findFunction(listener, site);
  if (code) steps.addListener(code, site, String(event));
}

function abandon() {
  promises.abandon();
  resources.abandon();
}

/** @param {unknown} error */
function onUncaught(error) {
  const trace = error instanceof Error ? String(error.stack) : '';
  const message = error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
  const [, file, line] = [...trace.matchAll(/(file:\/\/\S+?|\/[^\n]*?):(\d+)/g)].find((at) => sourceOf(at[1])) ?? [];
  const rejection = stack().some((frame) => frame.getFileName() === 'node:internal/process/promises');
  steps.logStep(steps.running());
  steps.leave();
  if (process.listenerCount('uncaughtException') || process.hasUncaughtExceptionCaptureCallback()) return;
  abandon();
  log('threw', { message, rejection, time: now(), source: sourceOf(file)?.id, line: Number(line) });
}

function onExit() {
  const site = steps.siteOf();
  steps.leave();
  abandon();
  log('exited', { time: now(), source: site?.source.id, line: site?.line });
}

function start() {
  sourceOf(require.resolve(process.argv[1]));
  moments.start();
  for (const stream of [process.stdout, process.stderr])
    spyOn(stream, '_write', { before: onOutput, after: moments.afterOutput });
  spyOn(process, 'reallyExit', { before: onExit });
  process.on('uncaughtExceptionMonitor', onUncaught);
  for (const method of ['on', 'prependListener']) spyOn(EventEmitter.prototype, method, { before: onListener });
  EventEmitter.prototype.addListener = EventEmitter.prototype.on;
  promises.start();
  resources.start();
  notice('started', process.pid);
  log('started', { pid: process.pid, time: steps.beginLoading() });
}

for (const path of Object.keys(require.cache)) if (isPreload(path)) delete require.cache[path];
if (isMainThread) start();
