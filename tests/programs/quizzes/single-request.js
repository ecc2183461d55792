// A request is one step, although Node's parser is called back three times for it.
// steps: main script / ask / serve / answered / exit
// queue serve: I/O
// after ask, I/O: .*\(listening\).*
// reads beside serve: 1
const http = require('node:http');
const server = http.createServer(function serve(request, reply) { reply.end(); });
server.listen(0, '127.0.0.1', function ask() {
  http.get({ port: server.address().port, host: '127.0.0.1', agent: false }, function answered(reply) {
    reply.resume();
    server.close();
  });
});
