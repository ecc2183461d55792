// A server that nobody calls is still shown to listen.
// steps: main script / up / down / exit
// after up, I/O: connection \(listening\)
// after down, I/O:
const server = require('node:net').createServer().listen(0, '127.0.0.1', function up() {
  setImmediate(function down() { server.close(); });
});
