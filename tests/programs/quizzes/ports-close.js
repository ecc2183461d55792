// A port is not shown closing before it is closed.
// steps: main script / receive / exit
// after main script, closing:
const { port1, port2 } = new MessageChannel();
port1.on('message', function receive() { port1.close(); });
port2.postMessage(1);
