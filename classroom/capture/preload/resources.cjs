// All that Node calls back but promise jobs: nextTicks, timers, immediates, requests and handles.
'use strict';

const { AsyncResource, createHook } = require('node:async_hooks');
const fs = require('node:fs');
const { inspect } = require('node:util');
const { calledName, codeOfFunction, stack } = require('./code.cjs');
const { notice, now, settings, stopAt } = require('./log.cjs');
const markers = require('./markers.cjs');
const moments = require('./moments.cjs');
const spyOn = require('./spy.cjs');
const steps = require('./steps.cjs');

/**
 * @typedef {import('./steps.cjs').Task} Task
 * @typedef {{task: Task, object: any, type: string, active?: boolean}} Resource Its task is its next callback.
 */

/** @type {Record<string, {queue: string, callback: string, api: RegExp, args?: string, trigger?: string}>} */
const QUEUED = {
  TickObject: { queue: 'nextTick', callback: 'callback', api: /^nextTick$/, args: 'args' },
  Microtask: { queue: 'promises', callback: 'callback', api: /^queueMicrotask$/, trigger: 'microtask' },
  Timeout: { queue: 'timers', callback: '_onTimeout', api: /^set(Timeout|Interval)$/, args: '_timerArgs' },
  Immediate: { queue: 'immediates', callback: '_onImmediate', api: /^setImmediate$/, args: '_argv' },
};

const STREAM = { trigger: 'readable', start: 'readStart', stop: 'readStop' };
const SERVER = { name: 'connection', trigger: 'connection', start: 'listen', detail: 'listening' };
/** What is not here is a request, named after the function that the script called. A handle waits from a call of
 * its `start` method until one of `stop` or `close`.
 * @type {Record<string, {name: string, trigger: string, start?: string, stop?: string, detail?: string}>} */
const NATIVE = {
  TCPSERVERWRAP: SERVER,
  PIPESERVERWRAP: SERVER,
  TCPWRAP: { name: 'socket', ...STREAM },
  PIPEWRAP: { name: 'pipe', ...STREAM },
  TTYWRAP: { name: 'terminal', ...STREAM },
  UDPWRAP: { name: 'socket', trigger: 'readable', start: 'recvStart', stop: 'recvStop' },
  PROCESSWRAP: { name: 'child exit', trigger: 'child', start: 'spawn' },
  SIGNALWRAP: { name: 'signal', trigger: 'signal', start: 'start', stop: 'stop' },
  FSEVENTWRAP: { name: 'file change', trigger: 'readable', start: 'start' },
  MESSAGEPORT: { name: 'message', trigger: 'message' },
  WORKER: { name: 'Worker', trigger: 'message' },
  TCPCONNECTWRAP: { name: 'connect', trigger: 'connect' },
  PIPECONNECTWRAP: { name: 'connect', trigger: 'connect' },
  WRITEWRAP: { name: 'write', trigger: 'write' },
  SHUTDOWNWRAP: { name: 'shutdown', trigger: 'write' },
  ZLIB: { name: 'zlib', trigger: 'request' },
  GETADDRINFOREQWRAP: { name: 'DNS lookup', trigger: 'request' },
};

/** @type {Map<number, Resource>} */
const resources = new Map();
/** @type {WeakMap<object, Resource>} */
const handles = new WeakMap();
/** @type {Set<Resource>} The script's timers and immediates, which can be cleared. */
const clearable = new Set();
/** @type {Set<Task>} Work for the file system, and microtasks, that have not been called back. */
const outstanding = new Set();
let count = 0;

/** Has a resource wait again, as what it was before any callback gave it a name. @param {Resource} resource */
function renew(resource) {
  return (resource.task = { ...resource.task, id: undefined, by: steps.current(), time: now() });
}

/** A callback from outside the script is told apart by what it is given.
 * @param {Resource} resource @param {import('./code.cjs').Site} site */
function codeOf({ object, type }, site) {
  const { callback, args = '' } = QUEUED[type];
  const code = codeOfFunction(object[callback], site);
  const [first] = object[args] ?? [];
  if (code.line !== undefined || !/^(string|number)$/.test(typeof first)) return code;
  return { name: `${code.name.replace(' promise', '')} ${inspect(first)}` };
}

/** @param {Resource} resource @param {NodeJS.CallSite[]} frames */
function addQueued(resource, frames) {
  const { task, object, type } = resource;
  const { queue, api, trigger, callback } = QUEUED[type];
  const { site } = task;
  Object.assign(task, { queue, trigger, own: site?.direct && api.test(site.api), delay_ms: object._idleTimeout });
  if (object._repeat) task.trigger = 'interval';
  if (!site || !task.own) {
    const caller = frames.find((frame) => !/^node:internal\/(async_hooks|process|timers)/.test(frame.getFileName() ?? ''));
    task.name = object[callback]?.name.replace(/^bound /, '') || (caller ? calledName(caller) : queue);
  } else if (type === 'Microtask') {
    outstanding.add(task); // It is given its function later.
  } else {
    task.code = codeOf(resource, site);
    steps.logQueued(task);
    if (type !== 'TickObject') clearable.add(resource);
  }
}

/** @param {Resource} resource */
function onStarted(resource) {
  const { object, type } = resource;
  if (object.fd === 0 || type === 'TTYWRAP') notice('reading', 1);
  if (/SERVERWRAP|UDPWRAP/.test(type)) {
    const address = { port: 0 };
    object.getsockname?.(address);
    notice('listening', address.port);
  }
  if (resource.active) return;
  resource.active = true;
  steps.logQueued(renew(resource));
}

/** @param {Resource} resource */
function onStopped(resource) {
  if (resource.active) steps.logCleared(resource.task);
  resource.active = false;
}

/** @param {Resource} resource */
function onClose(resource) {
  if (resource.task.queue === 'closing') return;
  onStopped(resource);
  const { name, site } = resource.task;
  const task = { queue: 'closing', name: `close ${resource.type === 'PROCESSWRAP' ? 'child' : name}`, time: now() };
  resource.task = { ...task, site: steps.siteOf() ?? site, by: steps.current() };
  if (resource.task.site) resource.task.site.direct = false;
}

/** @param {Resource} resource @param {number} id */
function addNative(resource, id) {
  const { task, object, type } = resource;
  const { name, trigger = 'request', start, stop, detail } = NATIVE[type] ?? {};
  Object.assign(task, { name, trigger, detail });
  if (/^(FSREQ|FILEHANDLE)/.test(type) && !Object.hasOwn(fs, task.site?.api ?? '')) task.name = 'file work';
  if (type.startsWith('FSREQ')) outstanding.add(task);
  if (!start && type !== 'MESSAGEPORT') return;
  task.handle = id;
  task.site &&= { ...task.site, direct: false }; // Its listeners are added on lines of their own.
  handles.set(object, resource);
  if (start) spyOn(object, start, { after: (status) => status || onStarted(resource) });
  if (stop) spyOn(object, stop, { before: () => onStopped(resource) });
  if (start) spyOn(object, 'close', { before: () => onClose(resource) });
}

/** @param {number} id @param {string} type @param {number} cause @param {any} object */
function onResource(id, type, cause, object) {
  if (markers.isPlacing()) return;
  if (++count > settings.resources) stopAt('resources');
  if (type === 'PROMISE') {
    // Hooks make Node tag each promise with its ids, which console.log would print.
    for (const tag of Object.getOwnPropertySymbols(object)) Reflect.defineProperty(object, tag, { enumerable: false });
    return;
  }
  if (!QUEUED[type] && object instanceof AsyncResource) return;
  const frames = stack();
  const inherited = resources.get(cause)?.task.site;
  const site = steps.siteOf(frames) ?? (inherited && { ...inherited, direct: false });
  moments.glimpse(frames);
  const resource = { task: { queue: 'I/O', time: now(), by: steps.current(), site }, object, type };
  resources.set(id, resource);
  if (QUEUED[type]) addQueued(resource, frames);
  else addNative(resource, id);
}

/** An HTTP parser and a TLS layer are called back with what their socket has read. @param {Resource} resource */
function underlying(resource) {
  const { object, type } = resource;
  const handle = type === 'HTTPINCOMINGMESSAGE' ? object.socket?._handle : type === 'TLSWRAP' ? object : undefined;
  const socket = handle && handles.get(handle._parent ?? handle);
  return socket?.task.queue === 'I/O' ? socket : resource;
}

/** The task that runs now. What can be called back again gets a new one for that. @param {Resource} resource */
function take(resource) {
  const { task, object, type } = resource;
  clearable.delete(resource); // Node marks an immediate as destroyed just before it runs.
  outstanding.delete(task);
  if (type === 'Microtask' && task.own && task.site) task.code = codeOf(resource, task.site);
  if (type === 'Timeout') task.due_ms = object._idleStart + Math.trunc(object._idleTimeout);
  if (type === 'PROCESSWRAP') resource.active = false;
  const next = (resource.task = { ...task, id: undefined });
  task.afterwards = () => {
    if (resource.task !== next) return;
    renew(resource);
    const repeats = task.own && type === 'Timeout' && object._repeat && !object._destroyed;
    if (repeats) clearable.add(resource);
    if (repeats || resource.active) steps.logQueued(resource.task);
  };
  return task;
}

/** @param {number} id */
function beforeResource(id) {
  const resource = resources.get(id);
  if (resource) steps.enter(id, () => take(underlying(resource)));
}

// No hook tells of a cleared timer.
function logClearedTimers() {
  for (const resource of clearable) {
    if (!resource.object._destroyed) continue;
    clearable.delete(resource);
    steps.logCleared(resource.task);
  }
}

/** Logs what is under way as the program is cut short. */
function abandon() {
  for (const task of outstanding) steps.logAbandoned(task);
  outstanding.clear();
}

function start() {
  steps.checks.push(logClearedTimers);
  // No destroy hook: Node queues immediates of its own to run those.
  createHook({ init: onResource, before: beforeResource, after: steps.after }).enable();
}

module.exports = { start, abandon };
