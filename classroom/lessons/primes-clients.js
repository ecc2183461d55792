const timedGet = require('./timed-get.js');

timedGet('greedy', '/3000000', 100);
timedGet('modest', '/1000', 180);
timedGet('modest', '/2000', 260);
