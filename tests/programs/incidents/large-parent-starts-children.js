// spawn does not wait for the child, but the fork of a large process takes milliseconds.
const { spawn } = require('node:child_process');

const cache = Array.from({ length: 2000 }, () => Buffer.alloc(100000, 1));

function convertUploads() {
  for (const end = Date.now() + 300; Date.now() < end; ) spawn('true', [String(cache.length)], { stdio: 'ignore' });
}

setTimeout(convertUploads, Number(process.env.START_MS ?? 300));
