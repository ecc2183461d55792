// The shop with its customers, for `top`. They are not traced, and end when they find the shop gone.
const { spawn } = require('node:child_process');
const shop = require('./shop.js');

shop.on('listening', () => {
  const env = { PORT: String(Object(shop.address()).port) };
  spawn(process.execPath, [`${__dirname}/shop-clients.js`, 'always'], { env, stdio: ['ignore', 'inherit', 'ignore'] });
});
