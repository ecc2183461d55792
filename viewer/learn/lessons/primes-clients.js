const timedGet = require('./timed-get.js');

timedGet('greedy', '/5000000');
timedGet('modest', '/1000', 80);
timedGet('modest', '/2000', 160);
