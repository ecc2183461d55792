// Usage: node endless.js KIND.  Does a kind of work for ever, and at each SIGUSR2 prints how much it has done.
const childProcess = require('node:child_process');
const fs = require('node:fs');

let done = 0;

function repeat(lanes, begin) {
  const again = () => begin(() => again(done++));
  for (let lane = 0; lane < lanes; lane++) again();
}

const spawn = () => repeat(2, (next) => childProcess.spawn('true', { stdio: 'ignore' }).on('exit', next));

const kinds = {
  ticks: function again() {
    done++;
    setImmediate(again);
  },
  reads: () => repeat(16, (next) => fs.promises.readFile(__filename).then(next)),
  children: spawn,
  // Idle until SIGHUP.
  childrenLater() {
    process.once('SIGHUP', spawn);
    setInterval(() => {}, 1000);
  },
};

process.on('SIGUSR2', () => fs.writeSync(1, `${done}\n`));
kinds[process.argv[2]]();
fs.writeFileSync('ready', 'yes');
