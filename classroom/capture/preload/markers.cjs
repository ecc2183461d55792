// Dates the promise jobs that V8 queues with no hook to tell of it, such as one that adopts a promise.
//
// An empty job is put in the queue at each line and at the end of each step. The queue is first in, first out, so a
// job was queued just before the first marker that has yet to run; and no other job changes its place.
'use strict';

const { now } = require('./log.cjs');

/** @typedef {{time: number, by: import('./steps.cjs').Step}} Marker */

const enqueue = Promise.prototype.then.bind(Promise.resolve());
/** @type {Set<Marker>} In order. */
const waiting = new Set();
/** @type {WeakSet<object>} */
const jobs = new WeakSet();
let placing = false;

/** @param {Marker['by']} by */
function place(by) {
  const marker = { time: now(), by };
  waiting.add(marker);
  placing = true;
  jobs.add(enqueue(() => void waiting.delete(marker)));
  placing = false;
}

module.exports = {
  place,
  /** @returns {Marker | undefined} */
  next: () => waiting.values().next().value,
  isPlacing: () => placing,
  /** @param {object} promise */
  isMarker: (promise) => jobs.has(promise),
};
