// One round of the shop's customers, or with "always" a round every two seconds.
const timedGet = require('./timed-get.js');

function round() {
  timedGet('report', '/report');
  timedGet('tea', '/search?tea', 20);
  timedGet('search', `/search?${'a'.repeat(26)}!`, 600);
  timedGet('home', '/', 640);
}

round();
if (process.argv[2] === 'always') setInterval(round, 2000);
