// Serves the production build in the folder that is named on the command line, as `next start` does.
const { createServer } = require('node:http');
const next = require('next');
const { announce, hold } = require('../programs/serving/hold');

globalThis.hold = hold;
const app = next({ dev: false, dir: process.argv[2], quiet: true });
app.prepare().then(() => announce(createServer(app.getRequestHandler()), ['/shops/1', '/shops/1/cart', '/reports/1']));
