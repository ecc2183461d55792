// Nothing goes wrong: bursts of quick file calls queue for a moment.
const fs = require('node:fs/promises');

setTimeout(async () => {
  for (let burst = 0; burst < 100; burst++) {
    await Promise.all(Array.from({ length: 50 }, () => fs.stat(__filename)));
  }
}, Number(process.env.START_MS ?? 300));
