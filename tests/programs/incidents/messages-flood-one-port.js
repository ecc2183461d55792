// One wake-up delivers hundreds of messages, and each is quick to handle.
const { port1, port2 } = new MessageChannel();
let left = 900;
port1.on('message', function applyUpdate() {
  for (const end = performance.now() + 0.3; performance.now() < end; );
  if (!--left) port1.close();
});
setTimeout(() => Array.from({ length: left }, (_, id) => port2.postMessage(id)), Number(process.env.START_MS ?? 300));
