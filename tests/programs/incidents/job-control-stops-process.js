// Something stops the whole process for half a second while it waits for its next timer.
const { exec } = require('node:child_process');

setTimeout(() => {
  const heartbeat = setInterval(() => {}, 20);
  exec(`sleep 0.1; kill -STOP ${process.pid}; sleep 0.5; kill -CONT ${process.pid}`, () => clearInterval(heartbeat));
}, Number(process.env.START_MS ?? 300));
