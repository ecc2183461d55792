// Like Next.js, it leaves no "node" in its command line.
process.title = 'shop-server';

function sumOrders(count: number): number {
  let total = 0;
  for (const end = performance.now() + 600; performance.now() < end; ) for (let i = 0; i < count; i++) total += i % 7; // stalls
  return total;
}

setInterval(() => setTimeout(sumOrders, 100, 1e5), 1000);
