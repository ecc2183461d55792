// Prints V8's own account of the caller's stack, then stays there: asleep, or running if SPIN is set.
const fs = require('node:fs');
const { fileURLToPath } = require('node:url');

function describe(site) {
  const file = site.getFileName() || '(eval)';
  return {
    function: site.getFunctionName() || '(anonymous)',
    file: file.startsWith('file:') ? fileURLToPath(file) : file,
    line: site.getLineNumber(),
    column: site.getColumnNumber(),
  };
}

// Does nothing while `armed` is false, so that a caller can be compiled without seeing it as a cold path.
function hold() {
  if (hold.armed === false) return;
  hold.first?.();
  const trace = {};
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getLineNumber() && !site.isAsync());
  Error.captureStackTrace(trace, hold);
  fs.writeSync(1, `${JSON.stringify(trace.stack.map(describe))}\n`);
  if (!process.env.SPIN) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  for (let turn = 0; ; turn = (turn + 1) | 0);
}

module.exports = hold;
