// Loaded with --require before a student's script. It logs which callbacks are queued and run, one JSON record a
// line, for script_log.c. It must not change the order of anything, so it queues nothing and wraps no
// callback: it only listens to hooks, and reads the stack whenever the script prints or queues something.
/// <reference lib="es2023.array" />
'use strict';

const { AsyncResource, createHook } = require('node:async_hooks');
const { fstatSync, openSync, readFileSync, writeSync } = require('node:fs');
const { fileURLToPath, pathToFileURL } = require('node:url');
const { inspect } = require('node:util');
const { promiseHooks } = require('node:v8');
const { isMainThread } = require('node:worker_threads');

/**
 * @typedef {{id: number, path: string, text: string, lines: string[]}} Source
 * @typedef {{source: Source, line: number, api: string, direct: boolean}} Site Where the script asked for something.
 * @typedef {{name: string, source?: number, line?: number, last_line?: number}} Code
 * @typedef {object} Task Something that may be called back.
 * @property {string} queue
 * @property {number} time When it joined its queue.
 * @property {Site} [site]
 * @property {boolean} [shown] Whether it is a step even if none of the script's code is seen to run in it.
 * @property {number} [id] Set while the log has it as waiting.
 * @property {Code} [code]
 * @property {string} [kind] What Node calls back about, when no function is known.
 * @property {any} [resource]
 * @property {Promise<unknown>} [parent]
 * @property {unknown[]} [handlers]
 * @property {number} [settled]
 * @typedef {{key: unknown, task: Task, time: number, logged: boolean, named: boolean}} Running
 */

/** @type {Record<string, {queue: string, callback: string, api: RegExp}>} */
const QUEUES = {
  TickObject: { queue: 'nextTick', callback: 'callback', api: /^nextTick$/ },
  Microtask: { queue: 'promises', callback: 'callback', api: /^queueMicrotask$/ },
  Timeout: { queue: 'timers', callback: '_onTimeout', api: /^set(Timeout|Interval)$/ },
  Immediate: { queue: 'immediates', callback: '_onImmediate', api: /^setImmediate$/ },
};

/** @type {Record<string, string>} */
const IO_KINDS = {
  TCPSERVERWRAP: 'connection', PIPESERVERWRAP: 'connection', TCPCONNECTWRAP: 'connect', PIPECONNECTWRAP: 'connect',
  TCPWRAP: 'socket', UDPWRAP: 'socket', TLSWRAP: 'socket', PIPEWRAP: 'pipe', WRITEWRAP: 'write',
  SHUTDOWNWRAP: 'shutdown', HTTPINCOMINGMESSAGE: 'HTTP request', HTTPCLIENTREQUEST: 'HTTP response',
  MESSAGEPORT: 'message', PROCESSWRAP: 'child exit', GETADDRINFOREQWRAP: 'DNS lookup', SIGNALWRAP: 'signal',
};
const STACK_FRAMES = 100;
const LONGEST_FUNCTION_LINES = 200;

// Taken now, as the script may replace them.
const { bigint: hrtime } = process.hrtime;
const { stringify } = JSON;
const functionText = Function.prototype.call.bind(Function.prototype.toString);

/** @type {{callbacks: number, resources: number, output_bytes: number, origin_ns: string}} */
const settings = JSON.parse(readFileSync(`${__dirname}/settings.json`, 'utf8'));
const origin = BigInt(settings.origin_ns);
const now = () => Number(hrtime() - origin);

/** @type {Map<string, Source | undefined>} */
const sources = new Map();
/** @type {Map<number, Task>} */
const resources = new Map();
/** @type {WeakMap<object, Task>} */
const promises = new WeakMap();
/** @type {Set<Task>} Timers and immediates, which can be cleared. */
const clearable = new Set();
/** @type {Set<any>} Server handles that are not yet known to listen. */
const servers = new Set();
/** @type {Running | undefined} */
let running;
/** @type {unknown[] | undefined} The arguments of the `then` or `finally` that is being called. */
let handlers;
/** @type {number | undefined} When Node began to load the script, until the first callback. */
let loading;
let logFile = -1;
let begun = false;
const counts = { sources: 0, callbacks: 0, resources: 0 };

/** @param {string} type @param {object} fields */
function log(type, fields) {
  writeSync(logFile, `${stringify({ __proto__: null, type, ...fields })}\n`);
}

/** @param {string} limit */
function stopAt(limit) {
  log('limit', { limit });
  process.kill(process.pid, 'SIGKILL');
}

/** The script's own file of that name, if it is one. @param {string | null | undefined} name */
function sourceOf(name) {
  if (!name || !/^(\/|file:)/.test(name) || name === __filename) return undefined;
  const path = name.startsWith('file:') ? fileURLToPath(name) : name;
  if (sources.has(path)) return sources.get(path);
  sources.set(path, undefined);
  if (counts.sources > 0 && path.includes('/node_modules/')) return undefined;
  try {
    const text = readFileSync(path, 'utf8');
    const source = { id: ++counts.sources, path, text, lines: text.split(/\r\n|[\r\n]/) };
    log('source', { path, text: source.lines.join('\n') });
    sources.set(path, source);
  } catch {
    // Code that was compiled from a string, under the name of a file that does not exist.
  }
  return sources.get(path);
}

/** @returns {NodeJS.CallSite[]} Innermost first. */
function stack() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const hadFormatter = Object.hasOwn(Error, 'prepareStackTrace');
  Reflect.set(Error, 'stackTraceLimit', STACK_FRAMES);
  Reflect.set(Error, 'prepareStackTrace', (/** @type {Error} */ _, /** @type {unknown} */ frames) => frames);
  const frames = /** @type {unknown} */ (new Error().stack);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  if (hadFormatter) Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  else Reflect.deleteProperty(Error, 'prepareStackTrace');
  return Array.isArray(frames) ? frames.filter((frame) => !frame.isAsync()) : [];
}

/** @param {NodeJS.CallSite} frame */
const isOwn = (frame) => sourceOf(frame.getFileName()) !== undefined;

/** A name for a function that has none: the first string in it. @param {string} text @param {number} line */
function nickname(text, line) {
  const quoted = /(['"`])((?:(?!\1)[^\n$\\]){1,40})/.exec(text)?.[2].trim();
  return quoted ? `'${quoted}'` : `line ${line}`;
}

/** @param {unknown} callback @param {Site} site @returns {Code} */
function codeOfFunction(callback, site) {
  if (typeof callback !== 'function') return { name: site.api };
  const text = functionText(callback);
  for (const source of [site.source, ...sources.values()]) {
    if (!source) continue;
    // The same text may stand in several places: the one meant is the first from the calling line on.
    const from = source === site.source ? source.lines.slice(0, site.line - 1).join('\n').length : 0;
    const offset = [source.text.indexOf(text, from), source.text.lastIndexOf(text)].find((found) => found >= 0);
    if (offset === undefined) continue;
    const line = source.text.slice(0, offset).split('\n').length;
    const last_line = line + text.split('\n').length - 1;
    return { name: callback.name || nickname(text, line), source: source.id, line, last_line };
  }
  // The only built-in functions without a name that a script comes by are a promise's resolve and reject.
  return { name: callback.name || (text.includes('[native code]') ? 'settle promise' : `line ${site.line}`) };
}

/** @param {NodeJS.CallSite} frame */
const isTopLevel = (frame) =>
  !frame.getFunctionName() && frame.getEnclosingLineNumber() === 1 && frame.getEnclosingColumnNumber() === 1;

/** @param {NodeJS.CallSite} frame */
const isAtStart = (frame) => frame.getLineNumber() === 1 && frame.getColumnNumber() === 1;

/** The function that `text` begins with, as far as its brackets tell. @param {string} text */
function leadingFunction(text) {
  const tokens = /\/\/.*|\/\*[^]*?\*\/|(['"])(?:\\.|.)*?\1|`(?:\\.|[^])*?`|=>\s*|[()[\]{},;\n]/g;
  let depth = 0;
  let arrow = false;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (depth === 0 && (/^[)\]},;]$/.test(token) || (arrow && token === '\n'))) return text.slice(0, index);
    arrow ||= depth === 0 && token.startsWith('=>');
    if (/^[([{]$/.test(token)) depth++;
    if (/^[)\]}]$/.test(token) && --depth === 0 && token === '}') return text.slice(0, index + 1);
  }
  return text;
}

/** A frame tells only where its function begins. @param {NodeJS.CallSite} frame */
function codeOfFrame(frame) {
  const { id, lines } = /** @type {Source} */ (sourceOf(frame.getFileName()));
  if (isTopLevel(frame)) return { name: 'main script', source: id, line: 1, last_line: lines.length };
  const line = frame.getEnclosingLineNumber() ?? 1;
  const rest = lines.slice(line - 1, line + LONGEST_FUNCTION_LINES).join('\n');
  const text = leadingFunction(rest.slice((frame.getEnclosingColumnNumber() ?? 1) - 1));
  const last_line = line + text.split('\n').length - 1;
  return { name: frame.getFunctionName() || nickname(text, line), source: id, line, last_line };
}

/** @param {Task} task */
function logQueued(task) {
  if (counts.callbacks === settings.callbacks) stopAt('callbacks');
  task.id = ++counts.callbacks;
  const { queue, time, site, code, kind } = task;
  const delay_ms = queue === 'timers' ? task.resource._idleTimeout : undefined;
  const from = site && { site_source: site.source.id, site_line: site.line, api: site.api };
  log('queued', { queue, time, delay_ms, name: kind ?? site?.api, ...from, ...code });
  if (queue === 'timers' || queue === 'immediates') clearable.add(task);
}

/** @param {Running} step */
function logRunning(step) {
  const { task } = step;
  if (!task.id) logQueued(task);
  log('run', { id: task.id, time: step.time });
  task.id = undefined;
  step.logged = true;
}

/** Logs what changed with no hook to tell of it: cleared timers, and servers that now listen. */
function logChanges() {
  for (const task of clearable) {
    if (!task.resource._destroyed) continue;
    clearable.delete(task);
    log('cleared', { id: task.id, time: now() });
    task.id = undefined;
  }
  for (const handle of servers) {
    const address = { port: 0 };
    handle.getsockname?.(address);
    if (handle.getsockname && !address.port) continue;
    servers.delete(handle);
    log('listening', { port: address.port });
  }
}

function leave() {
  const step = running;
  running = undefined;
  logChanges();
  if (!step?.logged) return;
  const { task } = step;
  task.time = now();
  if (task.shown && task.queue === 'timers' && task.resource._repeat && !task.resource._destroyed && !task.id)
    logQueued(task);
  log('done', { time: now(), output: fstatSync(1).size });
}

/** @param {unknown} key @param {Task} task */
function enter(key, task) {
  if (running?.key) return; // Called from inside another callback, and so a part of it.
  clearable.delete(task); // Node marks an immediate as destroyed just before it runs.
  leave();
  loading = undefined;
  running = { key, task, time: now(), logged: false, named: task.code?.line !== undefined };
  if (task.shown) logRunning(running);
}

/** Names the running step after the outermost of the script's functions. @param {NodeJS.CallSite[]} frames */
function observe(frames) {
  const frame = frames.findLast(isOwn);
  if (!frame || (running?.named && (running.key || isTopLevel(frame) || frames.length >= STACK_FRAMES))) return;
  const code = codeOfFrame(frame);
  if (running?.named && running.task.code?.line === code.line) return;
  const main = !begun;
  begun = true;
  if (main || !running?.key) {
    // No queue brought us here: this is the script's top level, or a listener on `process`.
    const { key, time } = running?.key ? running : { key: undefined, time: loading ?? now() };
    if (!key) leave();
    loading = undefined;
    running = { key, time, task: { queue: main ? 'main' : 'process', time, code }, logged: false, named: true };
  }
  if (!running.logged) logRunning(running);
  running.named = true;
  log('named', code);
}

/** Where the script is calling from, or else what led to the callback that is running. */
function findSite() {
  const frames = stack();
  observe(frames);
  const index = frames.findIndex(isOwn);
  if (index < 1) return { site: running?.task.site && { ...running.task.site, direct: false } };
  const [callee, frame] = frames.slice(index - 1);
  const source = /** @type {Source} */ (sourceOf(frame.getFileName()));
  const api = (callee.getFunctionName() ?? callee.getMethodName() ?? 'Node').replace(/.*\./, '');
  return { site: { source, line: frame.getLineNumber() ?? 1, api, direct: true }, frame, callee };
}

/** Has `before` told of each call of a method, under the same name, length and enumerability.
 * @param {any} object @param {string} method @param {(args: unknown[]) => void} before @param {() => void} [after] */
function listenTo(object, method, before, after) {
  const value = new Proxy(object[method], {
    apply(target, receiver, args) {
      before(args);
      try {
        return Reflect.apply(target, receiver, args);
      } finally {
        after?.();
      }
    },
  });
  Reflect.defineProperty(object, method, { value, writable: true, configurable: true });
}

/** @param {number} id @param {string} type @param {number} trigger @param {any} resource */
function onResource(id, type, trigger, resource) {
  if (++counts.resources > settings.resources) stopAt('resources');
  if (type === 'PROMISE') {
    // Hooks make Node tag each promise with its ids, which console.log would print.
    for (const tag of Object.getOwnPropertySymbols(resource)) Reflect.defineProperty(resource, tag, { enumerable: false });
    return;
  }
  const known = QUEUES[type];
  if (!known && resource instanceof AsyncResource) return;
  const cause = resources.get(trigger)?.site;
  const site = findSite().site ?? (cause && { ...cause, direct: false });
  /** @type {Task} */
  const task = { queue: known?.queue ?? 'I/O', time: now(), site, resource };
  resources.set(id, task);
  if (known) {
    task.shown = site?.direct && known.api.test(site.api);
    if (!site || !task.shown || type === 'Microtask') return; // A microtask is given its function later.
    task.code = codeOfFunction(resource[known.callback], site);
    logQueued(task);
    return;
  }
  task.shown = site !== undefined;
  task.kind = IO_KINDS[type];
  if (/SERVERWRAP|UDPWRAP/.test(type)) servers.add(resource);
  if (/(TCP|PIPE|UDP|PROCESS|SERVER)WRAP$/.test(type))
    listenTo(resource, 'close', () => Object.assign(task, { site: findSite().site ?? site, time: now(), kind: 'close' }));
}

/** @param {number} id */
function beforeResource(id) {
  const task = resources.get(id);
  if (!task) return;
  if (task.queue === 'promises' && task.site) task.code = codeOfFunction(task.resource.callback, task.site);
  enter(id, task);
}

/** @param {Promise<unknown>} promise @param {Promise<unknown>} [parent] */
function onPromise(promise, parent) {
  // A module with a top-level await is entered once just to make its promise, some time before it runs.
  if (!begun && !parent && stack().some((frame) => isOwn(frame) && isAtStart(frame))) return;
  const { site, frame, callee } = findSite();
  /** @type {Task} */
  const task = { queue: 'promises', time: now(), site, parent };
  promises.set(promise, task);
  if (!parent || !site || !frame) return;
  if (handlers) {
    if (callee.getFileName() === __filename) site.api = handlers.length > 2 ? 'finally' : 'then';
    if (/^(then|catch|finally)$/.test(site.api)) task.handlers = handlers;
  } else if (callee.getFileName() === __filename || /promise_hooks/.test(callee.getFileName() ?? '')) {
    // Nothing stands between the script and the hook, so V8 made this promise for an await.
    const code = codeOfFrame(frame);
    const awaited = promises.get(parent);
    if (awaited?.site?.api === 'await') awaited.parent = undefined; // It only wraps a value that is no promise.
    site.api = 'await';
    const pause = site.source.lines.slice(site.line, code.last_line).findIndex((text) => /\bawait\b/.test(text));
    const last_line = pause < 0 ? code.last_line : site.line + 1 + pause;
    task.code = { ...code, name: `${code.name} resumes`, line: site.line, last_line };
  }
}

/** @param {Promise<unknown>} promise */
const isRejected = (promise) =>
  /^[^{]*\{\s*<rejected>/.test(inspect(promise, { depth: 0, customInspect: false, maxStringLength: 0 }));

/** @param {Promise<unknown>} promise */
function beforePromise(promise) {
  const task = promises.get(promise);
  // Any other job only ties the promise to another that it was resolved with.
  if (!task?.parent) {
    enter(promise, { queue: 'promises', time: now(), site: task?.site });
    return;
  }
  task.time = Math.max(task.time, promises.get(task.parent)?.settled ?? 0);
  const handler = task.handlers?.[isRejected(task.parent) ? 1 : 0];
  if (task.site && typeof handler === 'function') task.code = codeOfFunction(handler, task.site);
  task.shown = task.code !== undefined;
  task.parent = undefined;
  enter(promise, task);
}

/** @param {Promise<unknown>} promise */
function onSettled(promise) {
  const task = promises.get(promise);
  if (task) task.settled = now();
  if (!running?.named) observe(stack());
}

/** @param {unknown} key */
function after(key) {
  if (running?.key === key) leave();
}

function onOutput() {
  if (!running?.key || !running.named) observe(stack());
  if (begun && running && !running.logged) logRunning(running); // As when console.log itself is the listener.
  if (fstatSync(1).size > settings.output_bytes) stopAt('output');
}

/** @param {unknown} error */
function onUncaught(error) {
  const trace = error instanceof Error ? String(error.stack) : '';
  const message = error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
  const [, file, line] = [...trace.matchAll(/(file:\/\/\S+?|\/[^\n]*?):(\d+)/g)].find((at) => sourceOf(at[1])) ?? [];
  if (running && !running.logged && file && begun) logRunning(running);
  leave();
  log('threw', { message, source: sourceOf(file)?.id, line: Number(line) });
}

function onExit() {
  const { site } = findSite();
  leave();
  log('exited', { source: site?.source.id, line: site?.line });
}

function hide() {
  process.execArgv.splice(process.execArgv.indexOf(__filename) - 1, 2);
  delete require.cache[__filename];
}

function start() {
  logFile = openSync(`${__dirname}/log`, 'a');
  sourceOf(pathToFileURL(require.resolve(process.argv[1])).href);
  for (const stream of [process.stdout, process.stderr]) listenTo(stream, '_write', onOutput);
  const forget = () => (handlers = undefined);
  listenTo(Promise.prototype, 'then', (args) => (handlers ??= args.slice(0, 2)), forget);
  listenTo(Promise.prototype, 'finally', ([handler]) => (handlers = [handler, handler, 'finally']), forget);
  listenTo(process, 'reallyExit', onExit);
  process.on('uncaughtExceptionMonitor', onUncaught);
  promiseHooks.createHook({ init: onPromise, before: beforePromise, settled: onSettled, after });
  // No destroy hook: Node queues immediates of its own to run those.
  createHook({ init: onResource, before: beforeResource, after }).enable();
  loading = now();
  log('started', { pid: process.pid, time: loading });
}

if (process.execArgv.includes(__filename)) hide();
if (isMainThread) start();
