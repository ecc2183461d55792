// One long computation after an await: it runs as a microtask, but is no chain of them.
async function rankSearchResults() {
  await null;
  const deadline = Date.now() + 500;
  let score = 0;
  while (Date.now() < deadline) {
    for (let term = 0; term < 50000; term++) score = (score * 31 + term) & 0xffffff;
  }
  return score;
}

setTimeout(rankSearchResults, Number(process.env.START_MS ?? 300));
