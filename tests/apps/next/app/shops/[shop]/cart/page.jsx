'use client';

// A client's component is rendered on the server too, in a later pass.
export default function Cart() {
  return <p>{globalThis.hold('empty')}</p>;
}
