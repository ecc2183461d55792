// The script's own code: its files, its frames on the stack, and the name and lines of each function.
'use strict';

const { readFileSync } = require('node:fs');
const { fileURLToPath } = require('node:url');
const { log } = require('./log.cjs');

/**
 * @typedef {{id: number, path: string, text: string, lines: string[]}} Source
 * @typedef {{source: Source, line: number, api: string, direct: boolean}} Site Where the script asked for something.
 * @typedef {{line: number, column: number}} Position Both counted from 1.
 * @typedef {object} Code A function.
 * @property {string} name
 * @property {number} [source]
 * @property {number} [line]
 * @property {number} [column]
 * @property {number} [last_line]
 * @property {boolean} [top] A file's top level.
 * @property {boolean} [provisional] Its end is not yet known.
 */

const STACK_FRAMES = 100;
const functionText = Function.prototype.call.bind(Function.prototype.toString);

/** @type {Map<string, Source | undefined>} By the name that V8 gives. */
const sourcesByName = new Map();
/** @type {Source[]} */
const sources = [];
/** @type {Map<string, Code>} Functions whose end is known, by where they begin. */
const functions = new Map();

/** @param {string | null | undefined} name */
const isPreload = (name) => Boolean(name?.startsWith(`${__dirname}/`) && name.endsWith('.cjs'));

/** @param {string} path */
function loadSource(path) {
  const known = sources.find((source) => source.path === path);
  if (known || isPreload(path) || (sources.length && path.includes('/node_modules/'))) return known;
  try {
    const text = readFileSync(path, 'utf8').replace(/\r\n?/g, '\n');
    log('source', { path, text });
    sources.push({ id: sources.length + 1, path, text, lines: text.split('\n') });
    return sources.at(-1);
  } catch {
    return undefined; // Code that was compiled from a string, under the name of a file that does not exist.
  }
}

/** The script's own file of that path or URL, if it is one. @param {string | null | undefined} name */
function sourceOf(name) {
  if (!name || !/^(\/|file:\/\/\/)/.test(name)) return undefined;
  if (!sourcesByName.has(name)) sourcesByName.set(name, loadSource(name[0] === '/' ? name : fileURLToPath(name)));
  return sourcesByName.get(name);
}

/** @returns {NodeJS.CallSite[]} Innermost first, without the preload's own frames. */
function stack() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const hadFormatter = Object.hasOwn(Error, 'prepareStackTrace');
  Reflect.set(Error, 'stackTraceLimit', STACK_FRAMES);
  Reflect.set(Error, 'prepareStackTrace', (/** @type {Error} */ _, /** @type {unknown} */ frames) => frames);
  const frames = /** @type {unknown} */ (new Error().stack);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  if (hadFormatter) Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  else Reflect.deleteProperty(Error, 'prepareStackTrace');
  if (!Array.isArray(frames)) return [];
  const shown = frames.filter((frame) => !frame.isAsync() && !isPreload(frame.getFileName()));
  return Object.assign(shown, { cut: frames.length >= STACK_FRAMES });
}

/** Whether the stack was too deep for its outermost frames to be there. @param {NodeJS.CallSite[]} frames */
const isCut = (frames) => Boolean(Reflect.get(frames, 'cut'));

/** @param {NodeJS.CallSite} frame */
const isOwn = (frame) => sourceOf(frame.getFileName()) !== undefined;

/** @param {NodeJS.CallSite} frame */
const isTopLevel = (frame) =>
  !frame.getFunctionName() && frame.getEnclosingLineNumber() === 1 && frame.getEnclosingColumnNumber() === 1;

/** @param {NodeJS.CallSite} frame */
const calledName = (frame) => (frame.getFunctionName() ?? frame.getMethodName() ?? 'Node').replace(/.*\./, '');

/** A name for a function that has none: the first string that it prints, or else that it has.
 * @param {string} text @param {number} line */
function nickname(text, line) {
  const from = Math.max(text.search(/console\.\w+\(\s*['"`]/), 0);
  const quoted = /(['"`])((?:(?!\1)[^\n$\\]){0,40})/.exec(text.slice(from))?.[2].trim();
  return quoted ? `'${quoted}'` : `line ${line}`;
}

/** @param {unknown} callback */
const isBuiltIn = (callback) => typeof callback === 'function' && functionText(callback).endsWith('[native code] }');

/** Where a function stands in the script's files, if it does.
 * @param {Function} callback @param {Site} [site] @returns {Code | undefined} */
function findFunction(callback, site) {
  const text = functionText(callback).replace(/\r\n?/g, '\n');
  for (const source of site ? [site.source, ...sources] : sources) {
    // The same text may stand in several places: the one meant is the first from the calling line on.
    const from = source === site?.source ? source.lines.slice(0, site.line - 1).join('\n').length : 0;
    const offset = [source.text.indexOf(text, from), source.text.lastIndexOf(text)].find((found) => found >= 0);
    if (offset === undefined) continue;
    const line = source.text.slice(0, offset).split('\n').length;
    const column = offset - source.text.lastIndexOf('\n', offset);
    const last_line = line + text.split('\n').length - 1;
    return { name: callback.name || nickname(text, line), source: source.id, line, column, last_line };
  }
  return undefined;
}

/** @param {unknown} callback @param {Site} site @returns {Code} */
function codeOfFunction(callback, site) {
  if (typeof callback !== 'function') return { name: site.api };
  // The only built-in functions without a name that a script comes by are a promise's resolve and reject.
  const name = callback.name || (isBuiltIn(callback) ? 'settle promise' : `line ${site.line}`);
  return findFunction(callback, site) ?? { name };
}

/** A frame tells only where its function begins; the debugger tells where it ends.
 * @param {NodeJS.CallSite} frame @param {Position} [end] @returns {Code} */
function codeOfFrame(frame, end) {
  const { id, path, lines } = /** @type {Source} */ (sourceOf(frame.getFileName()));
  if (isTopLevel(frame)) {
    const name = id === 1 ? 'main script' : path.replace(/.*\//, '');
    return { name, source: id, line: 1, last_line: lines.length, top: true };
  }
  const [line, column] = [frame.getEnclosingLineNumber() ?? 1, frame.getEnclosingColumnNumber() ?? 1];
  const known = functions.get(`${id}:${line}:${column}`);
  if (known) return known;
  const last_line = Math.max(end?.line ?? frame.getLineNumber() ?? line, line);
  const body = lines.slice(line - 1, last_line);
  if (end && body.length) body[body.length - 1] = body[body.length - 1].slice(0, end.column);
  const name = frame.getFunctionName() || nickname(body.join('\n').slice(column - 1), line);
  const code = { name, source: id, line, column, last_line, provisional: !end };
  if (end) functions.set(`${id}:${line}:${column}`, code);
  return code;
}

/** Whether a function is written out as an argument, in the call that takes it. @param {Code} code */
const isArgument = ({ source = 1, line = 1, column = 1 }) =>
  /[(,]\s*$/.test(sources[source - 1].lines[line - 1]?.slice(0, column - 1) ?? '');

module.exports = {
  sources, isPreload, sourceOf, stack, isCut, isOwn, isTopLevel, calledName, isBuiltIn, findFunction, codeOfFunction,
  codeOfFrame, isArgument,
};
