// Promise jobs: when each joined the queue, and what it is for.
//
// V8 names a job by a promise. The first job of one that `then` or `await` made is the reaction to its parent
// settling. Any other comes of resolving the promise with another, or with a thenable, and calls that one's `then`.
'use strict';

const { inspect } = require('node:util');
const { promiseHooks } = require('node:v8');
const { calledName, codeOfFrame, codeOfFunction, isOwn, stack } = require('./code.cjs');
const { log, now } = require('./log.cjs');
const markers = require('./markers.cjs');
const moments = require('./moments.cjs');
const spyOn = require('./spy.cjs');
const steps = require('./steps.cjs');

/**
 * @typedef {import('./steps.cjs').Task} Task
 * @typedef {import('./steps.cjs').Step} Step
 * @typedef {import('./code.cjs').Code} Code
 * @typedef {{time: number, by?: Step}} When
 * @typedef {object} Facts What is known of a promise.
 * @property {When} [made]
 * @property {When} [settled]
 * @property {import('./code.cjs').Site} [site]
 * @property {boolean} [own] Made by the script, or by the engine in a job of the script's.
 * @property {Promise<unknown>} [parent] Until the reaction to it has run.
 * @property {unknown[]} [handlers] For a value and for an error.
 * @property {boolean} [isFinally]
 * @property {boolean} [awaits] Made for an await.
 * @property {boolean} [yields] That await may be the one that an async generator does for itself.
 * @property {Code} [awaiter] The function that waits for the parent.
 * @property {{name: string, trigger: string}} [job] If it is one of the engine's.
 */

const ENGINE_JOB = { name: 'engine job', trigger: 'engine' };
const COMBINATORS = /^(all|allSettled|any|race)$/;
/** @type {Record<string, Facts['job']>} The job that the engine queues from inside each of these. */
const FOLLOW_UPS = {
  adopt: { name: 'adopt: settle', trigger: 'adopted' },
  finally: { name: 'end finally', trigger: 'after finally' },
};

/** @type {WeakMap<object, Facts>} */
const promises = new WeakMap();
/** @type {Set<Facts>} The script's reactions that have not run. */
const unrun = new Set();
/** @type {Facts | undefined} The `then` or `finally` that is being called. */
let calling;

/** @returns {When} */
const here = () => ({ by: steps.current(), time: now() });

/** @param {Promise<unknown>} promise */
const stateOf = (promise) =>
  /^[^{]*\{\s*<(rejected|pending)>/.exec(inspect(promise, { depth: 0, customInspect: false, maxStringLength: 0 }))?.[1];

/** Whose code is making a promise: the innermost that has a file, above the loop that runs the jobs.
 * @param {NodeJS.CallSite[]} frames */
function makerOf(frames) {
  const frame = frames.find((candidate) => /^(?!node:internal\/promise_hooks)./.test(candidate.getFileName() ?? ''));
  return frame?.getFileName() === 'node:internal/process/task_queues' ? undefined : frame;
}

/** @param {Facts} facts @param {NodeJS.CallSite} frame @param {NodeJS.CallSite[]} frames */
function noteAwait(facts, frame, frames) {
  facts.awaiter = codeOfFrame(frame);
  const text = facts.site?.source.lines[facts.site.line - 1].slice((frame.getColumnNumber() ?? 1) - 1);
  facts.yields = /^(yield|return)\b/.test(text ?? '');
  if (facts.site) facts.site.api = 'await';
  moments.note(frames, 'await');
  if (facts.awaiter.top) log('awaiting', { source: facts.awaiter.source, line: frame.getLineNumber() });
}

/** @param {Promise<unknown>} promise @param {Promise<unknown>} [parent] Until the reaction to it has run. */
function onPromise(promise, parent) {
  if (markers.isPlacing()) return;
  const frames = stack();
  // The constructor of a subclass stands above the `then` that called it.
  if (calling) frames.splice(0, frames.findIndex((frame) => frame.getFunctionName() === 'then' && !frame.getFileName()));
  const maker = makerOf(frames);
  // A module with a top-level await is entered once just to make its promise, some time before it runs.
  if (!parent && maker?.getLineNumber() === 1 && maker.getColumnNumber() === 1 && !steps.running()?.seen) return;
  const site = steps.siteOf(frames);
  const job = steps.running()?.task;
  const own = maker ? isOwn(maker) : job?.own && job.queue === 'promises';
  /** @type {Facts} */
  const facts = { made: here(), site, own, parent, awaits: parent && !calling, ...calling };
  promises.set(promise, facts);
  if (!facts.parent) return;
  const awaited = promises.get(facts.parent);
  if (facts.awaits && awaited?.awaits) awaited.parent = undefined; // It only wraps a value that is no promise.
  if (!own) {
    facts.job = { name: maker ? calledName(maker) : 'promise job', trigger: 'reaction' };
    return;
  }
  unrun.add(facts);
  const throughBuiltIn = maker && frames.slice(0, frames.indexOf(maker)).some((frame) => !frame.getFileName());
  if (!maker) facts.job = FOLLOW_UPS[job?.trigger ?? ''] ?? ENGINE_JOB;
  else if (calling && site && COMBINATORS.test(site.api)) facts.job = { name: `Promise.${site.api}`, trigger: 'combinator' };
  else if (!calling && !throughBuiltIn) noteAwait(facts, maker, frames);
  else if (!calling) facts.job = ENGINE_JOB;
}

/** @param {Promise<unknown>} promise */
function onSettled(promise) {
  if (markers.isMarker(promise)) return;
  const facts = promises.get(promise) ?? {};
  promises.set(promise, facts);
  facts.settled = here();
  unrun.delete(facts);
  // A callback that is a promise's own `resolve` or `reject` shows which only by what it does.
  const step = steps.running();
  const code = step?.task.code;
  if (!step?.own || !code?.name.startsWith('settle') || code.line !== undefined || step.task.queue === 'promises') return;
  step.task.afterwards = () => {
    code.name = code.name.replace('settle', stateOf(promise) === 'rejected' ? 'reject' : 'resolve');
    steps.claim(step);
  };
}

/** @param {Code} awaiter @param {number} line @param {boolean} rejected @param {boolean} [yields]
 * @returns {Partial<Task>} */
function resumption(awaiter, line, rejected, yields) {
  const code = { ...awaiter, name: `${awaiter.name} resumes`, line, last_line: line };
  /** @param {Step} step */
  function afterwards(step) {
    if (step.seen) [code.line, code.last_line] = step.lines ?? [line, line];
    // An async generator awaits what it yields or returns, in a job that does not go back into it.
    else if (yields && !rejected && moments.isFollowed(awaiter))
      Object.assign(step.task, { trigger: 'yield', code: { ...code, name: `${awaiter.name} yields` } });
    steps.claim(step);
  }
  return { code, trigger: rejected ? 'throw' : 'resume', afterwards };
}

/** @param {Facts} facts @param {Promise<unknown>} parent @returns {Partial<Task>} */
function purposeOf({ job, awaiter, yields, handlers, isFinally, site }, parent) {
  if (job || !site) return { ...job };
  const rejected = stateOf(parent) === 'rejected';
  if (awaiter) return resumption(awaiter, site.line, rejected, yields);
  const handler = handlers?.[rejected ? 1 : 0];
  if (typeof handler !== 'function')
    return rejected ? { name: 'pass error on', trigger: 'pass error' } : { name: 'pass value on', trigger: 'pass value' };
  const trigger = rejected ? 'rejection' : 'reaction';
  return { code: codeOfFunction(handler, site), trigger: isFinally ? 'finally' : trigger };
}

/** @param {Facts} facts @returns {Task} */
function jobOf(facts) {
  const { made, parent, site, own } = facts;
  const task = { queue: 'promises', site, own };
  if (!parent || !made) {
    /** Only the engine's job for `for await` settles the promise itself. @param {Step} step */
    const afterwards = (step) => {
      if (!step.own || step.seen || !facts.settled) return;
      Object.assign(step.task, ENGINE_JOB);
      steps.claim(step);
    };
    return { ...task, ...(markers.next() ?? here()), name: 'adopt: call then', trigger: 'adopt', afterwards };
  }
  const settled = promises.get(parent)?.settled;
  return { ...task, ...(settled && settled.time > made.time ? settled : made), ...purposeOf(facts, parent) };
}

/** @param {Promise<unknown>} promise */
function beforeJob(promise) {
  if (markers.isMarker(promise)) return;
  const facts = promises.get(promise) ?? {};
  const { awaiter, site, parent } = facts;
  const entered = steps.enter(promise, () => jobOf(facts));
  unrun.delete(facts);
  facts.parent = undefined;
  if (!entered || !awaiter || !site || !parent) return;
  if (awaiter.top) log('awaiting', {});
  moments.write('resume', site.source, site.line, [`${awaiter.name}:${site.line}`]);
}

/** Logs the jobs that are in the queue as the program is cut short. */
function abandon() {
  const ready = [...unrun].filter(({ parent }) => parent && stateOf(parent) !== 'pending');
  for (const task of ready.map(jobOf)) steps.logAbandoned(task);
  unrun.clear();
}

function start() {
  const after = () => (calling = undefined);
  spyOn(Promise.prototype, 'then', { before: (handlers, parent) => (calling ??= { parent, handlers }), after });
  spyOn(Promise.prototype, 'finally', {
    before: ([both], parent) => (calling = { parent, handlers: [both, both], isFinally: true }),
    after,
  });
  promiseHooks.createHook({ init: onPromise, before: beforeJob, settled: onSettled, after: steps.after });
}

module.exports = { start, abandon };
