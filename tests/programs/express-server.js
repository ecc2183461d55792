// An Express server on a free port, which it writes to the file "port". /compute takes 5 ms.
const express = require('express');
const fs = require('node:fs');

function priceBasket(request, response) {
  const end = performance.now() + 5;
  let total = 0;
  while (performance.now() < end) {
    for (let line = 0; line < 20000; line++) total = (total * 31 + line) & 0xffffff;
  }
  response.json({ total });
}

const server = express()
  .get('/', (request, response) => response.json({ hello: 'world' }))
  .get('/compute', priceBasket)
  .get('/stall', (request, response) => {
    for (const end = Date.now() + 60; Date.now() < end; );
    response.end();
  })
  .listen({ port: 0, host: '127.0.0.1', backlog: 8192 }, () => fs.writeFileSync('port', String(server.address().port)));
