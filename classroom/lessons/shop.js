const http = require('node:http');

/** @param {string} words */
function isPlain(words) {
  return /^(\w+\s?)*$/.test(words);
}

/** @type {http.RequestListener} */
function handle({ url = '' }, reply) {
  const [path, query] = url.split('?');
  const answer = () => reply.end();
  console.log(path);
  if (path === '/search') isPlain(query);
  if (path === '/report') setTimeout(answer, 500);
  else answer();
}

const shop = http.createServer(handle);
module.exports = shop.listen(0, '127.0.0.1');
