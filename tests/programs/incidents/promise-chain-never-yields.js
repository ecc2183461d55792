// An async loop awaits only promises that are already settled, so nothing else gets a turn.
function settleEntry(entry) {
  for (let field = 0; field < 3000; field++) entry.total = (entry.total * 31 + field) & 0xffffff;
}

async function drainBacklog() {
  const deadline = Date.now() + 500;
  while (Date.now() < deadline) {
    settleEntry(await Promise.resolve({ total: 1 }));
  }
}

setTimeout(() => setImmediate(drainBacklog), Number(process.env.START_MS ?? 300));
