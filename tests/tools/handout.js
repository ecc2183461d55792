// Usage: node handout.js QUIZ-PAGE LESSON-PAGE [FOLDER-FOR-SCREENSHOTS]
// Uses the handouts that learn.bats makes in Chromium, with real keys and clicks, at a desktop's and a phone's size.
const assert = require('node:assert');
const { spawn } = require('node:child_process');
const { EventEmitter, once } = require('node:events');
const { writeFileSync } = require('node:fs');
const { pathToFileURL } = require('node:url');

const [quiz, lesson, screenshots] = process.argv.slice(2);
const flags = ['--headless', '--no-sandbox', '--disable-gpu', '--remote-debugging-pipe', '--host-resolver-rules=MAP * ~NOTFOUND'];
const chromium = spawn('chromium', flags, { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });
const messages = new EventEmitter();
let [unread, lastId, sessionId] = ['', 0, undefined];

chromium.stdio[4].setEncoding('utf8').on('data', (text) => {
  const parts = (unread + text).split('\0');
  unread = parts.pop();
  for (const message of parts.map((part) => JSON.parse(part))) messages.emit(message.method ?? String(message.id), message);
});
messages.on('Runtime.exceptionThrown', ({ params }) => assert.fail(JSON.stringify(params.exceptionDetails)));

async function send(method, params) {
  chromium.stdio[3].write(`${JSON.stringify({ id: ++lastId, sessionId, method, params })}\0`);
  const [{ result, error }] = await once(messages, String(lastId));
  assert.ifError(error);
  return result;
}

const load = (method, params) => Promise.all([once(messages, 'Page.loadEventFired'), send(method, params)]);

async function evaluate(expression) {
  const { result, exceptionDetails } = await send('Runtime.evaluate', { expression, returnByValue: true });
  assert.ifError(exceptionDetails?.exception.description);
  return result.value;
}

const select = (selector) => `document.querySelector(${JSON.stringify(selector)})`;
const shows = async (selector, pattern) =>
  assert.match(await evaluate(`${select(selector)}.checkVisibility() ? ${select(selector)}.innerText : ''`), pattern);

async function press(...keys) {
  for (const key of keys)
    for (const type of ['keyDown', 'keyUp']) await send('Input.dispatchKeyEvent', { type, key });
}

async function click(selector) {
  const { x, y, width, height } = await evaluate(`${select(selector)}.getBoundingClientRect().toJSON()`);
  for (const type of ['mousePressed', 'mouseReleased'])
    await send('Input.dispatchMouseEvent', { type, x: x + width / 2, y: y + height / 2, button: 'left', clickCount: 1 });
}

async function fits({ name, width, height }, view, ...selectors) {
  if (screenshots) writeFileSync(`${screenshots}/${name}-${view}.png`, (await send('Page.captureScreenshot')).data, 'base64');
  assert.ok((await evaluate('document.documentElement.scrollWidth')) <= width, `${name}, ${view}: too wide`);
  for (const selector of selectors) {
    const box = await evaluate(`${select(selector)}.getBoundingClientRect().toJSON()`);
    assert.ok(box.height > 0 && box.top >= 0 && box.bottom <= height, `${name}, ${view}: ${selector} is off the screen`);
  }
}

async function useQuiz(screen) {
  await load('Page.navigate', { url: pathToFileURL(quiz).href });
  await shows('#question', /^What comes first\?$/);
  await click('#forward');
  await shows('#why', /^main script: /);
  await shows('#held', /^It ran for \d/);
  await shows('#output', /<img src=x/);
  await shows('footer', /Keys:.*predict/s);
  assert.strictEqual(await evaluate('document.images.length'), 0);
  assert.doesNotMatch(await evaluate(`${select('#source')}.innerText`), /own line/);

  await press('p');
  await fits(screen, 'asking', '#why', '#queues');
  await click('#queues div[data-in="timers"] button');
  await shows('#verdict', /^Not that one\. You picked \[late \(30 ms\)\], and it was \[first\]/);
  await fits(screen, 'verdict', '#position', '#verdict', '#why', '#queues');
  assert.strictEqual(await evaluate('document.activeElement.id'), 'forward');
  await press('End', 'ArrowLeft', 'ArrowRight', '0');
  await shows('#verdict', /^Right! You picked \[none of these\]/);

  await press('p', 'Home', 'ArrowRight', 'i');
  await load('Page.reload');
  await shows('#position', /^step 2 of/);
  await shows('#stack', /^first:3$/);
  await fits(screen, 'lines', '#why', '#source', '#stack');
  await press('o', 'Home');
  await shows('#queues div[data-in="I/O"]', /^stat$/);
  await press('n');
  await shows('#queues div[data-in="I/O"]', /^counted$/);
  await press('End', 'ArrowRight');
  await shows('#explanation', /The script's own line/);
}

async function useLesson(screen) {
  await load('Page.navigate', { url: pathToFileURL(lesson).href });
  await press('ArrowRight', 'End', 'ArrowRight', 'p');
  await fits(screen, 'pool', '#why', '#queues');
  await press('End', 'ArrowRight');
  await shows('.key', /busy time.*timers/s);
  await fits(screen, 'answer', '.key');
}

async function main() {
  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  ({ sessionId } = await send('Target.attachToTarget', { targetId, flatten: true }));
  for (const domain of ['Page', 'Runtime']) await send(`${domain}.enable`);
  for (const screen of [{ name: 'desktop', width: 1280, height: 720 }, { name: 'phone', width: 360, height: 640 }]) {
    const { width, height } = screen;
    await send('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: screen.name === 'phone' });
    await useQuiz(screen);
    await useLesson(screen);
  }
  sessionId = undefined;
  await send('Browser.close');
  process.exitCode = 0;
}

process.exitCode = 1; // in case Chromium ends early
main();
