// Which callback is running, and which callbacks are logged as steps.
//
// Node runs many callbacks of its own. One of those is logged only if it is I/O, or turns out to have queued
// something that is logged, so that no step comes from nowhere. It is then marked as housekeeping, and the
// nextTicks and promise jobs of Node's own that follow from it count as a part of it.
/// <reference lib="es2023.array" />
'use strict';

const { calledName, codeOfFrame, isArgument, isCut, isOwn, isTopLevel, sourceOf, sources, stack } = require('./code.cjs');
const { bytesPrinted, log, now, settings, stopAt } = require('./log.cjs');
const markers = require('./markers.cjs');

/**
 * @typedef {import('./code.cjs').Site} Site
 * @typedef {import('./code.cjs').Code} Code
 * @typedef {object} Task Something that may be called back.
 * @property {string} queue
 * @property {number} time When it joined its queue.
 * @property {Step} [by] The step that put it there.
 * @property {Site} [site]
 * @property {boolean} [own] The script asked for it, so it is a step even if none of its code runs.
 * @property {number} [id] Set while the log has it as waiting.
 * @property {Code} [code]
 * @property {string} [name] What to call it when no function of the script's is known.
 * @property {string} [trigger] As in trace/steps.c.
 * @property {string} [detail] What it waits for, in a word or two.
 * @property {number} [delay_ms]
 * @property {number} [due_ms] On libuv's clock.
 * @property {number} [handle] The same for all the callbacks of one descriptor.
 * @property {(step: Step) => void} [afterwards] Called as its step ends.
 * @typedef {object} Step One run of a task.
 * @property {unknown} key What the hooks call it; undefined for code that no queue ran.
 * @property {Task} task
 * @property {number} time
 * @property {number} [end]
 * @property {number} [id] Set once it is logged.
 * @property {boolean} [own] Not housekeeping.
 * @property {boolean} [seen] The script's code was seen to run in it.
 * @property {Step} [whole] The housekeeping step that it is a part of.
 * @property {number} [era] The count of the script's own steps when it ran; 0 before the script.
 * @property {[number, number]} [lines] The first and last line that its outermost function was seen on.
 */

/** @type {Step | undefined} */
let running;
/** @type {number | undefined} When Node began to load the script, until the first callback. */
let loading;
let era = 0;
let queuedCount = 0;
/** @type {(() => void)[]} Each logs changes that no hook tells of. */
const checks = [];
const catchUp = () => checks.forEach((check) => check());
/** @type {Map<string, {site: Site, event: string}>} Where each listener was added, by where it begins. */
const listeners = new Map();

/** @param {Code} code */
const keyOf = ({ source, line, column }) => `${source}:${line}:${column}`;

/** @param {Task} task */
function describe({ site, code, name, trigger, detail }) {
  const from = site && { site_source: site.source.id, site_line: site.line, api: site.api };
  return { name: name ?? site?.api, trigger, detail, ...from, ...code };
}

/** @param {Task} task */
function writeQueued(task) {
  if (queuedCount === settings.callbacks) stopAt('callbacks');
  task.id = ++queuedCount;
  const { queue, time, delay_ms, handle, own } = task;
  log('queued', { queue, time, delay_ms, handle, housekeeping: !own, ...describe(task) });
}

/** Logs a step, after whichever of the steps that led to it are not yet logged. @param {Step} [last] */
function logStep(last) {
  const chain = [];
  for (let step = last?.whole ?? last; step?.era && !step.id; step = step.task.by?.whole ?? step.task.by)
    chain.push(step);
  for (const step of chain.reverse()) {
    const { task } = step;
    if (!task.id) writeQueued(task);
    step.id = task.id;
    log('run', { id: step.id, time: step.time, due_ms: task.due_ms });
    if (step.end) log('done', { id: step.id, time: step.end });
  }
}

/** @param {Task} task */
function logQueued(task) {
  logStep(task.by);
  writeQueued(task);
}

/** For what was still waiting when the program was cut short. @param {Task} task */
function logAbandoned(task) {
  if (!task.id && queuedCount < settings.callbacks / 2) logQueued(task);
}

/** @param {Task} task */
function logCleared(task) {
  if (!task.id) return;
  logStep(running);
  log('cleared', { id: task.id, time: now() });
  task.id = undefined;
}

/** Makes a step the script's own, and logs what is now known of it. @param {Step} step */
function claim(step) {
  if (!step.own) era++;
  Object.assign(step, { own: true, whole: undefined, era });
  step.task.own = true;
  if (step.id || step.task.id) log('named', { id: step.id ?? step.task.id, ...describe(step.task) });
  logStep(step);
}

function leave() {
  const step = running;
  if (!step) return;
  catchUp();
  step.task.afterwards?.(step);
  if (era) markers.place(step);
  const whole = step.whole ?? step;
  whole.end = now();
  if (whole.id) log('done', { id: whole.id, time: whole.end, output: bytesPrinted() });
  running = undefined;
}

/** Returns false for a call from inside another callback, which is a part of that one.
 * @param {unknown} key @param {() => Task} makeTask */
function enter(key, makeTask) {
  if (running?.key) return false;
  leave();
  loading = undefined;
  const task = makeTask();
  running = { key, task, time: now(), era };
  const cause = task.by?.whole ?? task.by;
  if (task.own && era) claim(running);
  else if (task.queue === 'I/O' || task.queue === 'closing') logStep(running);
  else if (/nextTick|promises/.test(task.queue) && cause && !cause.own && cause.era === era) running.whole = cause;
  return true;
}

/** @param {unknown} key */
function after(key) {
  if (running?.key === key) leave();
}

/** The step that is running. Outside any, Node's own code is, and may have to be shown. @returns {Step} */
function current() {
  if (running) return running;
  const time = now();
  const task = { queue: 'process', name: "Node's own code", trigger: 'native', time };
  return { key: undefined, task, time, end: time, era };
}

/** Which event a listener on `process` is called for. @param {NodeJS.CallSite[]} frames @param {Code} code */
function processTrigger(frames, code) {
  /** @param {string} file */
  const through = (file) => frames.some((frame) => frame.getFileName() === `node:internal/process/${file}`);
  const event = listeners.get(keyOf(code))?.event;
  if (Reflect.get(process, '_exiting')) return 'exit';
  if (through('execution')) return 'uncaughtException';
  if (through('promises')) return event === 'rejectionHandled' ? 'listener' : 'unhandledRejection';
  return event === 'beforeExit' ? event : 'listener';
}

/** Names a step after the function that Node called. @param {Task} task @param {Code} code */
function nameAfter(task, code) {
  task.code = task.trigger === 'adopt' ? { ...code, name: 'call then' } : code;
  if (task.trigger === 'adopt') task.trigger = 'thenable';
  else if (code.top && task.queue === 'promises') task.trigger = 'module';
  else if (listeners.has(keyOf(code))) task.site = listeners.get(keyOf(code))?.site;
  else if (!task.site?.direct && isArgument(code))
    task.site = { source: sources[(code.source ?? 1) - 1], line: code.line ?? 1, api: 'Node', direct: false };
}

/** Notes that the script's code is running, which may begin a step or name one. @param {NodeJS.CallSite[]} frames */
function observe(frames) {
  const frame = frames.findLast(isOwn);
  if (!frame || (running?.seen && (running.key || isTopLevel(frame) || isCut(frames)))) return;
  const code = codeOfFrame(frame);
  if (!era) {
    const time = running?.time ?? loading ?? now();
    const main = { name: 'main script', source: 1, line: 1, last_line: sources[0].lines.length };
    running = { key: running?.key, time, task: { queue: 'main', time, code: main } };
  } else if (!running?.key) {
    if (running && running.task.code?.line === code.line && running.task.queue === 'process') return;
    leave();
    const time = now();
    running = { key: undefined, time, task: { queue: 'process', time, trigger: processTrigger(frames, code) } };
  }
  if (running.task.code?.line === undefined) nameAfter(running.task, code);
  running.seen = true;
  claim(running);
}

/** An async function is first seen as it makes its promise, before the debugger says where it ends.
 * @param {Code} code */
function refine(code) {
  const known = running?.task.code;
  if (!running || !known?.provisional || keyOf(known) !== keyOf(code)) return;
  running.task.code = code;
  claim(running);
}

/** Where the script is calling from, or else what led to the callback that is running.
 * @param {NodeJS.CallSite[]} frames @returns {Site | undefined} */
function siteOf(frames = stack()) {
  observe(frames);
  const index = frames.findIndex(isOwn);
  if (index < 0) return running?.task.site && { ...running.task.site, direct: false };
  const source = /** @type {import('./code.cjs').Source} */ (sourceOf(frames[index].getFileName()));
  const api = index ? calledName(frames[index - 1]) : 'Node';
  return { source, line: frames[index].getLineNumber() ?? 1, api, direct: true };
}

module.exports = {
  checks, catchUp, keyOf, logStep, logQueued, logAbandoned, logCleared, claim, leave, enter, after, current, observe, refine, siteOf,
  running: () => running,
  hasBegun: () => era > 0,
  beginLoading: () => (loading = now()),
  /** @param {Code} code @param {Site} site @param {string} event */
  addListener: (code, site, event) => listeners.set(keyOf(code), { site, event }),
};
