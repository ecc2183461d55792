// The stepper of the page that `learn --html` writes. All text from the run goes in as text nodes.
/// <reference lib="dom" />
'use strict';

/**
 * @typedef {{source: number, line: number, last_line: number} | null} Place
 * @typedef {{count: number, first: {step: number, name: string}[]}} Queue
 * @typedef {{workers: (string | null)[], queued: number, finished: number}} Pool
 * @typedef {{name: string, queue: string, phase: string, tick: number | null, code: Place, scheduled: Place,
 *   why: string, output: string, waiting: Record<string, Queue>, pool: Pool | null}} Step
 * @typedef {{name: string, columns: ({busy: number, in: string, begins: boolean} | null)[]}} Lane
 * @typedef {{label: string | null, runtime: string, phases: string[], sources: {name: string, lines: string[]}[],
 *   steps: Step[], explanation: string | null, timeline: Lane[] | null}} Run
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {{title: string, question: string | null, runs: Run[], moral: string | null, note: string | null, span: string}} */
const show = JSON.parse(byId('show').textContent ?? '');
const at = { part: 0, index: 0, asking: false, verdict: '' };

/** @param {string} tag @param {object} properties @param {...(Node | string)} children */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Gives an element the colour of a phase or queue. @param {HTMLElement} target @param {string} name */
function coloured(target, name) {
  target.dataset.in = name;
  return target;
}

/** @param {string} name @param {boolean} lit */
const station = (name, lit) => coloured(element('span', { className: lit ? 'station lit' : 'station' }, name), name);

/** @param {Run} run @param {Step} step */
function drawRing(run, step) {
  const phases = run.phases.flatMap((phase) => [station(phase, phase === step.phase), '→']).slice(0, -1);
  const tick = run.phases.includes(step.phase) && step.tick ? `↻ tick ${step.tick}` : '↻';
  const loop = element('span', { id: 'phases' }, ...phases, tick);
  const [start, exit] = [station('start', step.phase === 'startup'), station('exit', step.phase === 'outside')];
  byId('ring').replaceChildren(start, '→', loop, '→', exit);
}

/** @param {Run} run @param {Step} step */
function drawSource(run, step) {
  const focus = step.code ?? step.scheduled ?? { source: 0, line: 1 };
  const { name, lines } = run.sources[focus.source] ?? { name: '', lines: [] };
  const { code, scheduled } = step;
  const from = scheduled ? `, scheduled on line ${scheduled.line} of ${run.sources[scheduled.source].name}` : '';
  byId('file').textContent = name + from;
  const rows = lines.map((text, index) => {
    const row = element('div', {}, text);
    row.dataset.line = String(index + 1);
    row.classList.toggle('running', code !== null && index + 1 >= code.line && index + 1 <= code.last_line);
    row.classList.toggle('site', scheduled?.source === focus.source && scheduled.line === index + 1);
    return row;
  });
  const source = coloured(byId('source'), step.queue);
  source.replaceChildren();
  for (const row of rows) source.append(row);
  source.scrollTop = (rows[focus.line - 1]?.offsetTop ?? 0) - source.clientHeight / 3;
}

/** @param {string} name @param {number} [step] */
const entry = (name, step) =>
  element('button', { className: 'entry', disabled: !at.asking || step === undefined, onclick: () => guess(step) }, name);

/** @param {Step} step */
function drawQueues({ waiting, queue, pool }) {
  const rows = Object.entries(waiting).flatMap(([name, { count, first }]) => {
    const more = count > first.length ? `and ${count - first.length} more` : '';
    const entries = element('div', {}, ...first.map((queued) => entry(queued.name, queued.step)), more);
    return [station(name, name === queue), coloured(entries, name)];
  });
  if (pool) {
    const workers = pool.workers.map((kind) => entry(kind ?? 'idle'));
    const depths = `${pool.queued} queued, ${pool.finished} done`;
    rows.push(coloured(station('pool', false), 'work'), coloured(element('div', {}, ...workers, depths), 'work'));
  }
  byId('queues').replaceChildren(...rows);
}

/** @param {Run} run */
function drawStep(run) {
  const step = run.steps[at.index];
  Object.assign(byId('slider'), { max: run.steps.length - 1, value: at.index });
  byId('position').textContent = `step ${at.index + 1} of ${run.steps.length}`;
  const question = [element('b', {}, 'Which callback runs next?'), ' Click it, or go forward if it is none of these.'];
  const why = [element('b', {}, `${at.verdict}${step.name}: `), step.why];
  coloured(byId('why'), step.queue).replaceChildren(...(at.asking ? question : why));
  drawRing(run, step);
  drawSource(run, step);
  drawQueues(step);
  const earlier = run.steps.slice(0, at.index).map(({ output }) => output);
  byId('output').replaceChildren(earlier.join(''), element('b', {}, step.output));
  byId('output').scrollTop = byId('output').scrollHeight;
}

/** @param {Lane} lane */
function laneOf({ name, columns }) {
  const bars = columns.map((column) => {
    if (!column) return element('span', {});
    const bar = coloured(element('i', { className: column.begins ? 'begins' : '' }), column.busy ? column.in : 'wait');
    bar.style.height = `${Math.min(column.busy, 1) * 90}%`;
    return bar;
  });
  return element('div', { className: 'lane' }, element('span', {}, name), ...bars);
}

function drawExplanation() {
  const timelines = show.runs.flatMap(({ label, timeline }) =>
    timeline ? [element('h2', {}, label ?? ''), ...timeline.map(laneOf)] : []);
  const legend = `Bars are busy time. The full width is ${show.span}.`;
  const scale = timelines.length ? [element('p', { className: 'scale' }, legend)] : [];
  // Columns that are lined up with spaces need letters of one width.
  const paragraphs = show.runs
    .flatMap(({ explanation }) => explanation?.split('\n\n') ?? [])
    .map((text) => element('p', { className: /\S {2,}\S/.test(text) ? 'table' : '' }, text));
  const runtimes = [...new Set(show.runs.map(({ runtime }) => runtime))].filter(Boolean).join(' and ');
  const closing = [element('b', {}, show.moral ?? ''), show.note ?? '', runtimes && `Measured on ${runtimes}.`];
  byId('explanation').append(...timelines, ...scale, ...paragraphs, ...closing.map((text) => element('p', {}, text)));
}

function draw() {
  const run = show.runs[at.part];
  byId('stepper').hidden = !run;
  byId('explanation').hidden = Boolean(run);
  byId('parts').querySelectorAll('button').forEach((button, part) => (button.ariaCurrent = String(part === at.part)));
  if (run) drawStep(run);
}

/** @param {number} part @param {number} index @param {string} [verdict] */
function go(part, index, verdict = '') {
  Object.assign(at, { part, index: Math.min(index, (show.runs[part]?.steps.length ?? 1) - 1), asking: false, verdict });
  draw();
}

/** @param {number} [step] */
const guess = (step) => go(at.part, at.index + 1, step === at.index + 1 ? 'Right! ' : 'Not that one. ');

function forward() {
  const steps = show.runs[at.part]?.steps;
  if (!steps) return;
  if (at.index + 1 === steps.length) {
    if (show.question) go(at.part + 1, 0);
  } else if (byId('predict').checked && !at.asking) {
    at.asking = true;
    draw();
  } else {
    go(at.part, at.index + 1);
  }
}

function back() {
  if (at.index > 0 || at.asking) go(at.part, at.asking ? at.index : at.index - 1);
  else if (at.part > 0) go(at.part - 1, Infinity);
}

document.title = byId('title').textContent = show.title;
byId('question').textContent = show.question ?? show.runs[0].runtime;
if (show.question) {
  const labels = [...show.runs.map(({ label }) => label ?? ''), 'What happened'];
  byId('parts').append(...labels.map((label, part) => element('button', { onclick: () => go(part, 0) }, label)));
  drawExplanation();
}
byId('back').onclick = back;
byId('forward').onclick = forward;
byId('slider').oninput = () => go(at.part, Number(byId('slider').value));
document.onkeydown = (event) => {
  const move = { ArrowLeft: back, ArrowRight: forward }[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  move();
};
draw();
