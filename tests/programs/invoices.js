// A server that asks itself once for a route which computes after an await.
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

function addUp() {
  let total = 0;
  for (const end = Date.now() + 250; Date.now() < end; ) for (let row = 0; row < 1e5; row++) total ^= row; // adds
  return total;
}

async function loadInvoice() {
  await sleep(100);
  return addUp();
}

async function showInvoice(request, response) {
  response.end(String(await loadInvoice())); // awaits
}

const server = http.createServer(showInvoice).listen(0, '127.0.0.1', () =>
  require('./go.js')(() => {
    const options = { host: '127.0.0.1', port: server.address().port, path: '/invoices/42?token=secret', agent: false };
    http.get(options, (response) => response.resume().on('end', () => setTimeout(() => server.close(), 100)));
  }),
);
