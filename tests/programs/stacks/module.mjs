import hold from './hold.js';

const captured = 1;

export function exported() {
  hold();
  return captured;
}

await null;
exported();
