const timedGet = require('./timed-get.js');

timedGet('login', '/login');
timedGet('ping', '/ping', 60);
