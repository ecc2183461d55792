// Usage: node busy.js KIND. Keeps a timer's callback busy for good, on a line marked with the kind.
const crypto = require('node:crypto');
const fs = require('node:fs');
const zlib = require('node:zlib');

function scramble(state) {
  for (let round = 0; round < 4000; round++) state = (Math.imul(state, 31) + round) % 1000003; // inlined
  return state;
}

const rows = Array.from({ length: 20000 }, (_, id) => ({ id, name: `row ${id}` }));
const noise = crypto.randomBytes(1 << 20);
// (func (export "spin") (loop (br 0)))
const WASM = '0061736d0100000001040160000003020100070801047370696e00000a0901070003400c000b0b';

const kinds = {
  loop() {
    let state = 1;
    for (;;) state = (state * 31 + 7) % 1000003; // loop
  },
  inlined() {
    for (let state = 1; ; ) state = scramble(state);
  },
  frameless() {
    const [left, right] = [1, 2].map(() => Buffer.alloc(1 << 16, 'a').toString('latin1'));
    for (let same = 0; ; ) same += left === [right][same & 0]; // frameless
  },
  regex() {
    for (;;) /^(\w+\s?)+$/.test(`${'z'.repeat(26)}?`); // regex
  },
  json() {
    for (;;) JSON.stringify(rows); // json
  },
  crypto() {
    for (;;) crypto.pbkdf2Sync('secret', 'salt', 1e6, 64, 'sha512'); // crypto
  },
  zlib() {
    for (;;) zlib.deflateSync(noise); // zlib
  },
  clock() {
    for (;;) process.hrtime(); // clock
  },
  wasm() {
    const { spin } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, 'hex'))).exports;
    spin(); // wasm
  },
};

setTimeout(() => {
  fs.writeSync(1, 'ready\n');
  kinds[process.argv[2]]();
}, 1);
