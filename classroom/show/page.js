// The stepper of the page that `learn --html` writes. All text from the run goes in as text nodes.
/// <reference lib="dom" />
/// <reference lib="es2023.array" />
'use strict';

/**
 * @typedef {{source: number, line: number, last_line: number} | null} Place
 * @typedef {{step: number, name: string, housekeeping?: boolean}} Entry
 * @typedef {Record<string, {count: number, first: Entry[]}>} Queues
 * @typedef {{workers: (string | null)[], queued: number, finished: number}} Pool
 * @typedef {{waiting?: Queues, waiting_without_housekeeping?: Queues, pool?: Pool | null}} Scene
 * @typedef {Scene & {code: Place, stack: string[], why: string, characters_printed: number}} Moment
 * @typedef {Scene & {title: string, queue: string, housekeeping: boolean, phase: string, tick: number | null, code: Place,
 *   scheduled: Place, why: string, held: string | null, output: string, moments: Moment[]}} Step
 * @typedef {{right: boolean, text: string}} Verdict
 * @typedef {{name: string, columns: ({busy: number, in: string, begins: boolean} | null)[]}} Lane
 * @typedef {{label: string | null, runtime: string, phases: string[], sources: {name: string, lines: string[]}[],
 *   steps: Step[], explanation: string | null, timeline: Lane[] | null}} Run
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {{title: string, question: string | null, runs: Run[], moral: string | null, note: string | null, span: string,
 *   lines: boolean, hiding: boolean}} */
const show = JSON.parse(byId('show').textContent ?? '');
/** @type {{name: string, run?: Run}[]} */
const parts = [
  ...(show.question ? [{ name: 'Question' }] : []),
  ...show.runs.map((run) => ({ name: run.label ?? 'The run', run })),
  ...(show.moral ? [{ name: 'What happened' }] : []),
];
const SWITCHES = ['predict', 'lines', 'hiding'];
const AFTER = -1; // in place of a moment: the step has ended
const NONE = 'none of these';
const at = { part: 0, step: 0, moment: AFTER, asking: false };
const score = { right: 0, asked: 0 };
/** @type {Verdict | undefined} */
let verdict;

const currentSteps = () => parts[at.part].run?.steps ?? [];

/** The step that is shown after or before this one, if any. @param {1 | -1} direction */
function neighbour(direction) {
  let index = at.step + direction;
  while (byId('hiding').checked && currentSteps()[index]?.housekeeping) index += direction;
  return currentSteps()[index] && index;
}

/** A moment has a scene only where it differs from the one before. */
function currentScene() {
  const step = currentSteps()[at.step];
  const scene = step.moments.slice(0, at.moment + 1).findLast(({ waiting }) => waiting) ?? step;
  const queues = (byId('hiding').checked && scene.waiting_without_housekeeping) || scene.waiting;
  return { queues: queues ?? {}, pool: scene.pool };
}

function currentChoices() {
  const entries = Object.values(currentScene().queues).flatMap(({ first }) => first);
  return entries.filter(({ housekeeping }) => !housekeeping || !byId('hiding').checked);
}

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
  const arrow = () => element('span', { className: 'arrow' }, '→');
  const phases = run.phases.flatMap((phase) => [station(phase, phase === step.phase), arrow()]).slice(0, -1);
  const loop = element('span', { id: 'phases' }, ...phases, element('span', { className: 'arrow' }, '↻'));
  const [start, exit] = [station('start', step.phase === 'startup'), station('exit', step.phase === 'outside')];
  byId('ring').replaceChildren(start, arrow(), loop, arrow(), exit);
}

/** @param {Run} run @param {Step} step @param {Place} code */
function drawSource(run, { scheduled, queue }, code) {
  const focus = code ?? scheduled ?? { source: 0, line: 1 };
  const { name, lines } = run.sources[focus.source] ?? { name: '', lines: [] };
  const elsewhere = scheduled && scheduled.source !== focus.source ? ` of ${run.sources[scheduled.source].name}` : '';
  byId('file').textContent = name;
  byId('site').textContent = scheduled ? `scheduled on line ${scheduled.line}${elsewhere}` : '';
  const rows = lines.map((text, index) => {
    const row = element('div', {}, text);
    row.dataset.line = String(index + 1);
    row.classList.toggle('running', code !== null && index + 1 >= code.line && index + 1 <= code.last_line);
    row.classList.toggle('site', scheduled?.source === focus.source && scheduled.line === index + 1);
    return row;
  });
  const source = coloured(byId('source'), queue);
  source.replaceChildren();
  for (const row of rows) source.append(row);
  source.scrollTop = (rows[focus.line - 1]?.offsetTop ?? 0) - source.clientHeight / 3;
}

/** @param {string} name @param {number} number 0 for none of them. */
function choiceButton(name, number) {
  const key = number < 10 ? [element('kbd', {}, String(number))] : [];
  return element('button', { className: 'entry', onclick: () => guess(number) }, ...key, name);
}

/** @param {Step} step */
function drawQueues(step) {
  const { queues, pool } = currentScene();
  const choices = at.asking ? currentChoices() : [];
  /** @param {Entry} entry */
  function entryOf(entry) {
    const number = choices.indexOf(entry) + 1;
    const made = number ? choiceButton(entry.name, number) : element('span', { className: 'entry' }, entry.name);
    made.classList.toggle('housekeeping', Boolean(entry.housekeeping));
    return made;
  }
  const rows = Object.entries(queues).flatMap(([name, { count, first }]) => {
    const more = count > first.length ? `and ${count - first.length} more` : '';
    return [station(name, name === step.queue), coloured(element('div', {}, ...first.map(entryOf), more), name)];
  });
  if (pool) {
    const workers = pool.workers.map((kind) => element('span', { className: 'entry' }, kind ?? 'idle'));
    const depths = `${pool.queued} queued, ${pool.finished} done`;
    rows.push(coloured(station('pool', false), 'work'), coloured(element('div', {}, depths, ...workers), 'work'));
  }
  byId('queues').replaceChildren(...rows);
}

/** @param {Step} step @param {Moment} [moment] */
function drawCaption(step, moment) {
  const hidden = at.step - 1 - (neighbour(-1) ?? -1);
  const lead = `${step.title}${step.housekeeping ? " (Node's own)" : ''}`;
  const why = moment?.why ?? (hidden ? `(After ${hidden} of Node's own steps.) ${step.why}` : step.why);
  const question = [element('b', {}, 'What runs next?'), ' Pick it from the queues, or ', choiceButton(NONE, 0)];
  coloured(byId('why'), step.queue).replaceChildren(...(at.asking ? question : [element('b', {}, `${lead}: `), why]));
  Object.assign(coloured(byId('verdict'), verdict?.right ? 'right' : 'wrong'), { hidden: !verdict, textContent: verdict?.text });
}

/** @param {Run} run */
function drawStep(run) {
  const step = run.steps[at.step];
  const moment = step.moments[at.moment];
  const tick = run.phases.includes(step.phase) && step.tick ? `, tick ${step.tick}` : '';
  Object.assign(byId('slider'), { max: run.steps.length - 1, value: at.step });
  byId('position').textContent = `step ${at.step + 1} of ${run.steps.length}${tick}`;
  byId('when').textContent = moment ? 'Waiting now' : 'Waiting after this step';
  byId('held').textContent = step.held && !moment ? `It ${step.held}` : '';
  drawCaption(step, moment);
  drawRing(run, step);
  drawSource(run, step, moment?.code ?? step.code);
  drawQueues(step);
  byId('calls').hidden = !byId('lines').checked;
  const calls = moment?.stack.map((call) => element('div', {}, call)) ?? [element('span', {}, '(empty)')];
  byId('stack').replaceChildren(...calls);
  const earlier = run.steps.slice(0, at.step).map(({ output }) => output);
  const own = moment ? [...step.output].slice(0, moment.characters_printed).join('') : step.output;
  byId('output').replaceChildren(earlier.join(''), element('b', {}, own));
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

/** The scale and the key of some timelines. @param {Lane[]} lanes */
function keyOf(lanes) {
  const columns = lanes.flatMap((lane) => lane.columns);
  const busy = new Set(columns.flatMap((column) => (column?.busy ? [column.in] : [])));
  const notes = ['a flat line: asleep', ...(columns.some((column) => column?.begins) ? ['a gap: new work begins'] : [])];
  const key = [element('span', {}, 'Height is busy time, in:'), ...[...busy].map((name) => coloured(element('span', {}, name), name))];
  return [
    element('div', { className: 'scale' }, element('span', {}, '0'), element('span', {}, show.span)),
    element('div', { className: 'key' }, ...key, ...notes.map((text) => element('span', {}, text))),
  ];
}

function drawExplanation() {
  const timelines = show.runs.flatMap(({ label, timeline }) =>
    timeline ? [element('h2', {}, label ?? ''), ...timeline.map(laneOf)] : []);
  const key = timelines.length ? keyOf(show.runs.flatMap(({ timeline }) => timeline ?? [])) : [];
  // Columns that are lined up with spaces need letters of one width.
  const paragraphs = show.runs
    .flatMap(({ explanation }) => explanation?.split('\n\n') ?? [])
    .map((text) => element('p', { className: /\S {2,}\S/.test(text) ? 'table' : '' }, text));
  const closing = [element('b', {}, show.moral ?? ''), show.note ?? ''];
  byId('explanation').append(...timelines, ...key, ...paragraphs, ...closing.map((text) => element('p', {}, text)));
}

// The address holds the place, so that a reload or a link comes back to it.
function remember() {
  const switches = SWITCHES.map((id) => Number(byId(id).checked));
  location.replace(`#${[at.part, at.step, at.moment, ...switches].join()}`);
}

function draw() {
  const { run, name } = parts[at.part];
  const focused = document.activeElement;
  byId('parts').value = String(at.part);
  byId('question').hidden = Boolean(run) || name !== 'Question';
  byId('explanation').hidden = Boolean(run) || name === 'Question';
  byId('stepper').hidden = byId('slider').hidden = byId('position').hidden = !run;
  // A button that is really disabled would lose the focus.
  byId('back').ariaDisabled = String(at.part === 0 && at.step === 0 && !at.asking && !hasEarlierMoment());
  byId('forward').ariaDisabled = String(at.part === parts.length - 1 && neighbour(1) === undefined);
  if (run) drawStep(run);
  if (focused && !focused.isConnected) byId('forward').focus({ preventScroll: true });
  remember();
}

/** @param {number} part @param {number} index @param {number} [moment] @param {Verdict} [judged] */
function go(part, index, moment = AFTER, judged = undefined) {
  at.part = part;
  const steps = currentSteps();
  at.step = Math.max(Math.min(index, steps.length - 1), 0);
  if (byId('hiding').checked && steps[at.step]?.housekeeping) at.step = neighbour(-1) ?? 0;
  at.moment = byId('lines').checked && steps[at.step]?.moments[moment] ? moment : AFTER;
  at.asking = false;
  verdict = judged;
  draw();
}

/** @param {number} number */
function guess(number) {
  const [choices, next] = [currentChoices(), neighbour(1)];
  if (!at.asking || number > choices.length || next === undefined) return;
  const answer = choices.findIndex(({ step }) => step === next) + 1;
  const [picked, actual] = [number, answer].map((choice) => choices[choice - 1]?.name ?? NONE);
  const right = number === answer;
  const words = right ? `Right! You picked [${picked}].` : `Not that one. You picked [${picked}], and it was [${actual}].`;
  score.right += Number(right);
  go(at.part, next, 0, { right, text: `${words} ${score.right} of ${++score.asked} right.` });
}

function forward() {
  const next = neighbour(1);
  if (at.moment !== AFTER) {
    go(at.part, at.step, at.moment + 1);
  } else if (next === undefined) {
    if (at.part + 1 < parts.length) go(at.part + 1, 0, 0);
  } else if (byId('predict').checked && !at.asking) {
    at.asking = true;
    verdict = undefined;
    draw();
  } else {
    go(at.part, next, 0);
  }
}

const hasEarlierMoment = () => byId('lines').checked && at.moment !== 0 && currentSteps()[at.step]?.moments.length > 0;

function back() {
  const previous = neighbour(-1);
  if (at.asking) go(at.part, at.step);
  else if (hasEarlierMoment()) go(at.part, at.step, (at.moment === AFTER ? currentSteps()[at.step].moments.length : at.moment) - 1);
  else if (previous !== undefined) go(at.part, previous);
  else if (at.part > 0) go(at.part - 1, Infinity);
}

/** @param {string} id @param {boolean} on */
function setSwitch(id, on) {
  byId(id).checked = on;
  go(at.part, at.step, id === 'lines' ? 0 : at.moment);
  if (id === 'predict' && on && at.moment === AFTER && neighbour(1) !== undefined) forward();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  ArrowLeft: back,
  ArrowRight: forward,
  Home: () => go(at.part, 0, 0),
  End: () => go(at.part, Infinity),
  i: () => setSwitch('lines', true),
  o: () => setSwitch('lines', false),
  p: () => setSwitch('predict', !byId('predict').checked),
  n: () => setSwitch('hiding', !byId('hiding').checked),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const action = /^\d$/.test(event.key) ? () => guess(Number(event.key)) : KEYS[event.key];
  if (!action || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  action();
}

function start() {
  document.title = byId('title').textContent = show.title;
  byId('question').textContent = show.question;
  const runtimes = [...new Set(show.runs.map(({ runtime }) => runtime))].filter(Boolean).join(' and ');
  byId('runtime').textContent = runtimes && `Measured on ${runtimes}.`;
  byId('parts').append(...parts.map(({ name }, index) => element('option', { value: index }, name)));
  byId('parts').hidden = parts.length === 1;
  const steps = show.runs.flatMap((run) => run.steps);
  Object(byId('lines').parentElement).hidden = !steps.some(({ moments }) => moments.length);
  Object(byId('hiding').parentElement).hidden = !steps.some(({ housekeeping }) => housekeeping);
  drawExplanation();

  byId('parts').onchange = () => go(Number(byId('parts').value), 0, 0);
  byId('back').onclick = back;
  byId('forward').onclick = forward;
  byId('slider').oninput = () => go(at.part, Number(byId('slider').value), 0);
  for (const id of SWITCHES) byId(id).onchange = () => setSwitch(id, byId(id).checked);
  document.onkeydown = onKey;

  const opening = [0, 0, 0, 0, Number(show.lines), Number(show.hiding)];
  const kept = /^#\d+,\d+,-?\d+(,[01]){3}$/.test(location.hash) ? location.hash.slice(1).split(',').map(Number) : opening;
  const [part, step, moment, ...switches] = kept;
  SWITCHES.forEach((id, index) => (byId(id).checked = switches[index] === 1));
  go(Math.min(part, parts.length - 1), step, moment);
}

start();
