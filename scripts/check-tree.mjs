#!/usr/bin/env node
// Checks the shape of the repository in the current folder: what lies where, and what includes what.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const LAYERS = 'scripts/layers.tsv';
const LARGEST_FILE_BYTES = 256 * 1024;
const PROCESSOR_FOLDER = /(?<=\/)(x86_64|arm64)(?=\/)/;
// Besides the folders of the layers.
const ROOT = `.ci .clang-format .clang-tidy .gitignore .npmrc CHANGELOG.md LICENSE Makefile README.md SECURITY.md docs
  eslint.config.mjs mk package-lock.json package.json scripts tests tsconfig.json`.split(/\s+/);

const NODES_OWN = { within: /^collector\/(?!runtime\/node\/)/, belongs: 'collector/runtime/node/' };
// Words that show knowledge in the wrong place.
const CONFINED = [
  { words: /is_node|(?<![a-z0-9])v8(?![a-z0-9])/i, ...NODES_OWN },
  // Node's advice, known by the names that it gives between quotes.
  { words: /(?<=^[^/]*"[^"]*)(nextTick|setImmediate|worker_threads|\w+Sync\b|JSON\.\w+|max-old-space)/, ...NODES_OWN },
  {
    words: /x86|amd64|rdtsc|aarch64|arm64/i,
    within: new RegExp(`^(?!tests/|.*${PROCESSOR_FOLDER.source})`),
    belongs: "a processor's folder",
  },
];

/** @type {string[]} */
const faults = [];

/** @returns {{folder: string, uses: string[]}[]} */
function readLayers() {
  /** @type {{folder: string, uses: string[]}[]} */
  const layers = [];
  for (const row of readFileSync(LAYERS, 'utf8').split('\n')) {
    if (!row || row.startsWith('#')) continue;
    const [folder, ...entries] = row.split(/\s+/);
    const above = layers.filter((layer) => topOf(layer.folder) === topOf(folder)).flatMap(({ uses }) => uses);
    const uses = entries.flatMap((entry) => (entry === 'above' ? above : entry));
    for (const entry of uses) {
      const isAbove = layers.some((layer) => entry.startsWith(layer.folder) || layer.folder.startsWith(entry));
      if (!isAbove || folder.startsWith(entry)) faults.push(`${LAYERS}: ${folder} uses ${entry}, which is not above it`);
    }
    layers.push({ folder, uses: [...new Set([folder, ...uses])] });
  }
  return layers;
}

/** @param {string} path */
function topOf(path) {
  return path.split('/')[0];
}

const layers = readLayers();
const files = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { encoding: 'utf8' })
  .split('\0')
  .filter(existsSync);
const sources = new Map(files.filter((path) => /\.[ch]$/.test(path)).map((path) => [path, readFileSync(path, 'utf8')]));
const processorFolders = new Set(files.map(dirname).filter((folder) => PROCESSOR_FOLDER.test(`${folder}/`)));

/** @param {string} path */
const layerOf = (path) => layers.find(({ folder }) => path.startsWith(folder));

/** The project's own files that a source includes, on any processor. @param {string} path */
function includesOf(path) {
  const names = [...String(sources.get(path)).matchAll(/^\s*#\s*include\s*["<]([^">]+)/gm)].map(([, name]) => name);
  const folders = [dirname(path), '.', ...processorFolders];
  return [...new Set(names.flatMap((name) => folders.map((folder) => join(folder, name))))].filter((to) => sources.has(to));
}

/** @param {string} path */
function checkPlace(path) {
  const { size } = lstatSync(path);
  if (size > LARGEST_FILE_BYTES) faults.push(`${path}: is ${size} bytes, and no file may pass ${LARGEST_FILE_BYTES}`);
  if (ROOT.includes(topOf(path)) || layerOf(path)) return;
  const loose = layers.some(({ folder }) => topOf(folder) === topOf(path));
  faults.push(`${path}: ${loose ? `is in no layer of ${LAYERS}` : 'does not belong in the root'}`);
}

/** @param {string} path */
function checkLayer(path) {
  const layer = layerOf(path);
  for (const to of layer ? includesOf(path) : []) {
    if (!layer?.uses.some((start) => to.replace(PROCESSOR_FOLDER, 'PROCESSOR').startsWith(start)))
      faults.push(`${path}: includes ${to}, which ${layer?.folder} may not use`);
  }
}

/** @param {string} path @param {string} text */
function checkWords(path, text) {
  for (const { words, belongs } of CONFINED.filter(({ within }) => within.test(path))) {
    for (const [index, line] of text.split('\n').entries()) {
      const word = words.exec(line)?.[0];
      if (word) faults.push(`${path}:${index + 1}: "${word}" belongs in ${belongs}`);
    }
  }
}

const searched = new Set();
/** @param {string} path @param {string[]} way  by which it was included */
function checkCircles(path, way = []) {
  if (way.includes(path)) faults.push(`${path}: includes itself: ${[...way.slice(way.indexOf(path)), path].join(' > ')}`);
  if (searched.has(path)) return;
  searched.add(path);
  for (const to of includesOf(path)) checkCircles(to, [...way, path]);
}

files.forEach(checkPlace);
for (const [path, text] of sources) {
  checkLayer(path);
  checkWords(path, text);
  checkCircles(path);
}
for (const fault of faults) console.error(fault);
process.exitCode = faults.length ? 1 : 0;
