// Thousands of timers were set for the same moment.
function expireSession(session) {
  for (let field = 0; field < 150000; field++) {
    session.digest = (session.digest * 31 + field) & 0xffffff;
  }
}

setTimeout(() => {
  for (let id = 0; id < 3000; id++) setTimeout(expireSession, 30, { digest: id });
}, Number(process.env.START_MS ?? 300));
