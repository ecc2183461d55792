// Reads the end-to-end tests of a folder, and the marks that its schedule.tsv gives them.
import { readFileSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';

const MARKS = ['timed', 'patient', 'alone', 'waits', 'nodes', 'once', 'long', 'arm64', 'arm64-short'];

/**
 * @typedef {object} Test
 * @property {string} path
 * @property {string} file  without its folder or ".bats"
 * @property {string} name
 * @property {boolean} sharesSetup  its file prepares something once for all of its tests
 * @property {Set<string>} marks
 */

/** @param {string} path @returns {Test[]} */
function testsOf(path) {
  const text = readFileSync(path, 'utf8');
  const sharesSetup = /setup_file|BATS_FILE_TMPDIR/.test(text);
  // The pattern is the one that bats uses.
  return [...text.matchAll(/^[ \t]*@test[ \t]+(.*[^ \t])[ \t]+\{.*$/gm)].map(([, quoted]) => ({
    path,
    file: basename(path, '.bats'),
    name: quoted.replace(/^["']|["']$/g, ''),
    sharesSetup,
    marks: new Set(),
  }));
}

/** @param {string} folder @returns {{tests: Test[], faults: string[]}} `faults` are the table's own. */
export function readSchedule(folder) {
  const files = readdirSync(folder).filter((name) => name.endsWith('.bats'));
  const tests = files.sort().flatMap((name) => testsOf(join(folder, name)));
  const table = join(folder, 'schedule.tsv');
  const faults = [];
  for (const [index, row] of readFileSync(table, 'utf8').split('\n').entries()) {
    if (!row || row.startsWith('#')) continue;
    const [file, marks = '', part = ''] = row.split('\t');
    const named = tests.filter((test) => test.file === file && test.name.includes(part));
    if (!named.length) faults.push(`${table}:${index + 1}: no test in ${file}.bats has "${part}" in its name`);
    for (const mark of marks.split(' ')) {
      if (!MARKS.includes(mark.replace(/^-/, '')))
        faults.push(`${table}:${index + 1}: "${mark}" is none of ${MARKS.join(', ')}`);
      for (const test of named) test.marks.add(mark);
    }
  }
  for (const { marks } of tests) if (marks.has('arm64-short')) marks.add('arm64');
  for (const { marks } of tests) for (const mark of MARKS) if (marks.has(`-${mark}`)) marks.delete(mark);
  return { tests, faults };
}
