// The moments inside a step: each line that the script comes to, with the call stack.
//
// V8's debugger lists the places where the script could stop. Each gets a breakpoint whose condition logs the
// moment and is false, so nothing stops and the source is not rewritten. V8 does not optimise a function that has
// breakpoints, so one that runs hot loses them.
/// <reference lib="es2023.array" />
'use strict';

const { runInThisContext } = require('node:vm');
const { calledName, codeOfFrame, isCut, isOwn, sourceOf, stack } = require('./code.cjs');
const { bytesPrinted, log, now, settings } = require('./log.cjs');
const markers = require('./markers.cjs');
const steps = require('./steps.cjs');

/**
 * @typedef {import('./steps.cjs').Step} Step
 * @typedef {import('node:inspector').Debugger.BreakLocation} Location
 * @typedef {{end: import('./code.cjs').Position, breakpoints: string[], step?: Step, repeats: number}} Body A function's.
 * @typedef {{body: Body, returns: boolean, step?: Step, moment?: number}} Stop
 */

const REPEATS_FOLLOWED = 60; // in one function and one step
const LOCATIONS_LISTED = 1000; // V8 lists no more, and each costs time before the script starts

/** @type {import('node:inspector').Session} */
let session;
/** @type {Stop[]} */
const stops = [];
/** @type {Set<string>} The functions that have run and still have breakpoints, by where they begin. */
const followed = new Set();
/** @type {Body | undefined} */
let hot;
/** @type {{step?: Step, kind?: string, depth: number, line?: number}} */
let last = { depth: 0 };
let count = 0;
/** @type {number | undefined} Asked for again only after the script has printed, as asking is slow. */
let printed;

/** In the script's own thread, the answer comes before `post` returns.
 * @param {string} method @param {object} [parameters] */
function ask(method, parameters) {
  /** @type {any} */
  let answer;
  session.post(`Debugger.${method}`, parameters, (_, result) => (answer = result));
  return answer;
}

/** The script's frames, and between them what it called that called it back, such as forEach.
 * @param {NodeJS.CallSite[]} frames */
function callStack(frames) {
  const inner = frames.slice(frames.findIndex(isOwn), frames.findLastIndex(isOwn) + 1);
  return inner.flatMap((frame, index) => {
    if (!isOwn(frame)) return isOwn(inner[index + 1]) ? [calledName(frame)] : [];
    const { name } = codeOfFrame(frame);
    return [`${name.startsWith('line ') ? 'anonymous' : name.replaceAll('\n', ' ')}:${frame.getLineNumber()}`];
  });
}

/** @param {string} kind @param {import('./code.cjs').Source} source @param {number} line @param {string[]} calls */
function write(kind, source, line, calls) {
  const step = /** @type {Step} */ (steps.running());
  last = { step, kind, depth: calls.length, line };
  const [lowest, highest] = step.lines ?? [line, line];
  if (calls.length === 1) step.lines = [Math.min(lowest, line), Math.max(highest, line)];
  if (++count > settings.moments) return;
  steps.catchUp();
  markers.place(step);
  const place = { source: source.id, line: Math.min(line, source.lines.length) };
  printed ??= bytesPrinted();
  log('moment', { time: now(), kind, ...place, stack: calls.join('\n'), output: printed });
}

/** How the stack came to be as deep as it is. @param {number} depth */
function arrival(depth) {
  const left = last.kind === 'return' || last.kind === 'await';
  if (last.step !== steps.running() || depth > last.depth || (left && depth === last.depth)) return 'call';
  return depth < last.depth ? 'back' : 'line';
}

/** @param {NodeJS.CallSite[]} frames @param {string} [kind] @param {boolean} [again] The same line counts anew. */
function note(frames, kind, again) {
  const frame = frames.find(isOwn);
  if (!frame || !steps.running()?.id) return;
  const source = /** @type {import('./code.cjs').Source} */ (sourceOf(frame.getFileName()));
  const [calls, line] = [callStack(frames), frame.getLineNumber() ?? 1];
  const same = last.step === steps.running() && last.depth === calls.length && last.line === line;
  if (kind ? same && last.kind === kind && !again : same && !again && arrival(calls.length) === 'line') return;
  // A function with an empty body is entered and left at one place.
  if (kind === 'return' && arrival(calls.length) === 'call') write('call', source, line, calls);
  write(kind ?? arrival(calls.length), source, line, calls);
}

/** Node 18 enters a module once as it links it, some time before it runs. @param {NodeJS.CallSite} frame */
const isLinking = (frame) => frame.getFunctionName() === '_instantiate' && !isOwn(frame);

/** The condition of every breakpoint. @param {number} index */
function onStop(index) {
  const stop = stops[index];
  const { body } = stop;
  const frames = stack();
  const frame = frames.find(isOwn);
  if (!frame || frames.some(isLinking)) return false;
  const code = codeOfFrame(frame, body.end);
  followed.add(steps.keyOf(code));
  steps.observe(frames);
  steps.refine(code);
  const step = /** @type {Step} */ (steps.running());
  if (body.step !== step) Object.assign(body, { step, repeats: 0 });
  if ((stop.step === step && ++body.repeats > REPEATS_FOLLOWED) || count > settings.moments) {
    note(frames, 'hot');
    followed.delete(steps.keyOf(code));
    hot = body;
    return true;
  }
  note(frames, stop.returns ? 'return' : undefined, stop.returns || stop.moment === count);
  Object.assign(stop, { step, moment: count });
  // No hook tells when code ends that no queue ran.
  const outermost = frames.findLast(isOwn) === frame && !isCut(frames);
  if (stop.returns && outermost && !step.key && (step.task.queue === 'process' || code.source === 1)) steps.leave();
  return false;
}

// Breakpoints can be changed only while V8 is paused. A `debugger` statement comes here too.
function onPaused() {
  for (const breakpointId of hot?.breakpoints.splice(0) ?? []) ask('removeBreakpoint', { breakpointId });
  ask('resume');
}

/** @param {Location} location */
const keyOf = ({ lineNumber, columnNumber }) => `${lineNumber}:${columnNumber}`;

/** @param {{params: {url: string, scriptId: string}}} event */
function onScript({ params: { url, scriptId } }) {
  if (!sourceOf(url)) return;
  /** @type {Location[]} */
  const all = ask('getPossibleBreakpoints', { start: { scriptId, lineNumber: 0 } })?.locations ?? [];
  if (all.length >= LOCATIONS_LISTED) return;
  /** @type {Map<string, Body>} */
  const bodies = new Map();
  /** @type {Location[]} */
  const unplaced = [];
  for (const start of all) {
    if (bodies.has(keyOf(start))) continue;
    /** @type {Location[]} */
    const own = ask('getPossibleBreakpoints', { start, restrictToFunction: true })?.locations ?? [];
    const { lineNumber, columnNumber = 0 } = own.at(-1) ?? start;
    const body = { end: { line: lineNumber + 1, column: columnNumber + 1 }, breakpoints: [], repeats: 0 };
    // At the start of `const f = () => {}`, V8 answers for f. That place belongs with those after f.
    if (own.length && keyOf(own[0]) !== keyOf(start)) unplaced.push(start);
    for (const location of own) bodies.set(keyOf(location), body);
  }
  for (const start of unplaced.reverse()) {
    const inner = bodies.get(keyOf(all[all.indexOf(start) + 1]));
    const end = all.findLastIndex((location) => bodies.get(keyOf(location)) === inner);
    const outer = bodies.get(keyOf(all[end + 1] ?? start)) ?? inner;
    if (outer) bodies.set(keyOf(start), outer);
  }
  for (const location of all) {
    const body = bodies.get(keyOf(location));
    if (!body) continue;
    const set = ask('setBreakpoint', { location, condition: `$loopscope(${stops.length})` });
    stops.push({ body, returns: location.type === 'return' });
    if (set) body.breakpoints.push(set.breakpointId);
  }
}

function start() {
  if (!process.features.inspector) return;
  // A `let` at the top level is in every scope, yet no property of the global object.
  runInThisContext('let $loopscope; (condition) => { $loopscope = condition; }')(onStop);
  session = new (require('node:inspector').Session)();
  session.connect();
  session.on('Debugger.scriptParsed', onScript);
  session.on('Debugger.paused', onPaused);
  ask('enable');
}

/** @param {import('./code.cjs').Code} code */
const isFollowed = (code) => followed.has(steps.keyOf(code));

/** A function with no breakpoints is still seen when it prints or queues something.
 * @param {NodeJS.CallSite[]} frames */
function glimpse(frames) {
  const frame = frames.find(isOwn);
  if (frame && !isFollowed(codeOfFrame(frame))) note(frames);
}

module.exports = { start, note, write, isFollowed, glimpse, afterOutput: () => (printed = undefined) };
