import { writeSync } from 'node:fs';
import { repeat } from 'repeater';

interface Order {
  total: number;
}

function reconcileOrders(orders: Order[]): void {
  writeSync(1, `${orders.length} ready\n`);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // waits
}

const closeBooks = (orders: Order[]): void => {
  repeat(() => reconcileOrders(orders)); // repeats
};

setTimeout(closeBooks, 1, [{ total: 1 }]);
setTimeout(reconcileOrders, 1e6, []);
