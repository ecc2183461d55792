// Compression fills the pool, and every other request waits behind it.
const crypto = require('node:crypto');
const zlib = require('node:zlib');

const archive = Buffer.from(crypto.randomBytes(1 << 20).toString('hex'));
setTimeout(() => {
  for (let count = 0; count < 24; count++) zlib.gzip(archive, { level: 9, chunkSize: 4 << 20 }, () => {});
}, Number(process.env.START_MS ?? 300));
