// Large request bodies are parsed one after another.
const body = JSON.stringify(Array.from({ length: 5000 }, (_, id) => id / 7));

function parseWebhook() {
  const deadline = Date.now() + 500;
  let items = 0;
  while (Date.now() < deadline) items += JSON.parse(body).length;
  return items;
}

setTimeout(() => setImmediate(parseWebhook), Number(process.env.START_MS ?? 300));
