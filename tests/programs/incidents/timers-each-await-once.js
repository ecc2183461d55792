// Thousands of timers fall due together. Each does its work after an await, but there is no chain of promises.
async function renewLease(id) {
  await null;
  let digest = id;
  for (let step = 0; step < 20000; step++) digest = (digest * 31 + step) & 0xffffff;
  return digest;
}

setTimeout(() => {
  for (let id = 0; id < 10000; id++) setTimeout(renewLease, 100, id);
}, Number(process.env.START_MS ?? 300));
