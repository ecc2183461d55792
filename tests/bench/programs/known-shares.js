// Once the file "go" exists, keeps its loop busy for twenty seconds in three functions, and writes the share of the
// time that each took to facts.json.
const fs = require('node:fs');

// Each has a loop of its own, so that all of its time is its own.
const steps = {
  priceOrders(count) {
    for (let step = 0; step < 6 * count; step++) sum = (sum * 31 + step) & 0xffffff;
  },
  rankResults(count) {
    for (let step = 0; step < 3 * count; step++) sum = (sum * 33 + step) & 0xffffff;
  },
  renderPage(count) {
    for (let step = 0; step < count; step++) sum = (sum * 37 + step) & 0xffffff;
  },
};
let sum = 0;

require('../../programs/go.js')(() => {
  const spent = { priceOrders: 0, rankResults: 0, renderPage: 0 };
  const start = performance.now();
  (function again() {
    for (const [name, step] of Object.entries(steps)) {
      const before = performance.now();
      step(Math.floor(20000 + 40000 * Math.random()));
      spent[name] += performance.now() - before;
    }
    if (performance.now() < start + 20000) setImmediate(again);
    else fs.writeFileSync('facts.json', JSON.stringify(spent));
  })();
});
