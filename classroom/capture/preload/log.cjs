// What the preload tells loopscope: one JSON record a line for script_log.c, and notices for notice.c.
'use strict';

const { fstatSync, openSync, readFileSync, renameSync, writeFileSync, writeSync } = require('node:fs');

// Taken now, as the script may replace them.
const { bigint: hrtime } = process.hrtime;
const { stringify } = JSON;

/** @type {{callbacks: number, resources: number, output_bytes: number, moments: number, origin_ns: string}} */
const settings = JSON.parse(readFileSync(`${__dirname}/settings.json`, 'utf8'));
const origin = BigInt(settings.origin_ns);
const logFile = openSync(`${__dirname}/log`, 'a');

const now = () => Number(hrtime() - origin);
const bytesPrinted = () => fstatSync(1).size;

/** @param {string} type @param {object} fields */
function log(type, fields) {
  writeSync(logFile, `${stringify({ __proto__: null, type, ...fields })}\n`);
}

/** @type {Set<string>} */
const noticed = new Set();

/** Tells loopscope something while the script still runs. Only the first of each name counts.
 * @param {string} name @param {number} value */
function notice(name, value) {
  if (noticed.has(name)) return;
  noticed.add(name);
  writeFileSync(`${__dirname}/notice`, String(value));
  renameSync(`${__dirname}/notice`, `${__dirname}/${name}`);
}

/** @param {string} limit */
function stopAt(limit) {
  log('limit', { limit });
  process.kill(process.pid, 'SIGKILL');
}

module.exports = { settings, now, bytesPrinted, log, notice, stopAt };
