// Stalls over and over while closures, code and scripts are made, moved and collected. Each stall runs one
// family of functions, so a frame from another family, out of order or on the wrong line was never on the stack.
const fs = require('node:fs');
const vm = require('node:vm');

const STALLS = Number(process.argv[2] ?? Infinity);
const STALL_MS = 8;
const kept = new Array(20000);

function compile(family) {
  const source = `(function outer${family}(kept, deadline) { while (performance.now() < deadline) (
    function middle${family}() { let sum = 0; for (let i = 0; i < 20; i++) sum += (
      function inner${family}() { for (let j = 0; j < 50; j++) kept[(Math.random() * kept.length) | 0] = [() => j, { sum }]; return 1; }
    )(); return sum; }
  )(); })`;
  return vm.runInThisContext(`${source}// ${Math.random()}`, { filename: `/srv/family${family}.js` });
}

const families = Array.from({ length: 8 }, (_, family) => compile(family));

function stall(count) {
  const family = count % families.length;
  if (count % 21 === 0) families[family] = compile(family);
  families[family](kept, performance.now() + STALL_MS);
  if (count < STALLS) setTimeout(stall, 1, count + 1);
}

fs.writeSync(1, 'ready\n');
setTimeout(stall, 1, 1);
