// Keeps the loop busy at one spot for as long as a test needs to sample it.
const { existsSync, renameSync, writeFileSync } = require('node:fs');

/** The `async` lines of an error's stack. */
function awaitingHere() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (error, sites) => sites, stackTraceLimit: 100 });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites
    .filter((site) => site.isAsync() && site.getLineNumber())
    .map((site) => [site.getFunctionName() || '(anonymous)', site.getLineNumber(), site.getColumnNumber()]);
}

exports.warming = false;

/** Writes what V8 says awaits this call to the file `holding`, and spins until that is removed. */
exports.hold = function hold(result) {
  if (exports.warming) return result;
  writeFileSync('holding.new', JSON.stringify(awaitingHere()));
  renameSync('holding.new', 'holding');
  while (existsSync('holding')) for (let i = 0; i < 1e6; i++);
  return result;
};

/** Prints the server's port. With WARM, it first sends that many rounds of requests, which nothing holds. */
exports.announce = async (server, targets = []) => {
  if (!server.listening) await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  const agent = new (require('node:http').Agent)({ keepAlive: true });
  const get = (path) =>
    new Promise((resolve) =>
      require('node:http').get({ host: '127.0.0.1', port, path, agent }, (reply) => reply.resume().on('end', resolve)),
    );
  exports.warming = true;
  for (let round = 0; round < Number(process.env.WARM || 0); round++) await Promise.all(targets.map(get));
  exports.warming = false;
  console.log(port);
};
