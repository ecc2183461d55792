const { pbkdf2 } = require('node:crypto');

const start = Date.now();
for (let n = 1; n <= 8; n++) {
  pbkdf2('pw', 'salt', 2e5, 64, 'sha512', hashed);
}

function hashed() {
  console.log(`done: ${Date.now() - start} ms`);
}
