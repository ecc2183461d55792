// What must hold of the steps of any script, as `loopscope learn --json` gives them.
const assert = require('node:assert');

module.exports = function checkLaws(steps) {
  steps.forEach((step, index) => {
    const where = `step ${index + 1}, ${step.title}`;
    const queue = steps[index - 1]?.waiting[step.queue];
    if (queue) {
      assert.ok(queue.count > 0, `${where}: came from a queue that was shown empty`);
      assert.strictEqual(queue.first[0].step, index, `${where}: was not next in line`);
    }
    // The laws could be kept by listing the future. What is shown waiting must also be ready to run.
    const ready = ['nextTick', 'promises'].filter((name) => step.waiting[name].count);
    const next = steps[index + 1];
    if (ready.length && next && /^(timers|immediates)$/.test(next.queue) && step.trigger !== 'uncaughtException')
      assert.fail(`${where}: the loop moved on while ${ready} was shown waiting`);
    for (const scene of [step.waiting, step.waiting_without_housekeeping ?? {}]) {
      const labels = Object.values(scene).flatMap(({ first }) => first.map(({ name }) => name));
      assert.strictEqual(new Set(labels).size, labels.length, `${where}: entries look alike in ${labels}`);
    }
  });
  // With housekeeping hidden, each step must still have been shown waiting.
  const shown = steps.filter((step) => !step.housekeeping);
  shown.slice(1).forEach((step, before) => {
    const scene = shown[before].waiting_without_housekeeping;
    if (!scene?.[step.queue]) return;
    const waited = Object.values(scene).some(({ first }) => first.some((entry) => steps[entry.step] === step));
    assert.ok(waited, `${step.title}: came from nowhere with housekeeping hidden`);
  });
};
