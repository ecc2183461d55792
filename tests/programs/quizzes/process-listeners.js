// Each listener on process has its own reason.
// steps: main script / onRejection / fail / onError / onDry / onEnd / exit
// why onRejection: rejected promise still has no handler
// why onError: Nothing caught an error
// why onDry: run dry
// why onEnd: program is ending
// lines onDry: 9-9 from 9
process.on('exit', function onEnd() {});
process.on('beforeExit', function onDry() {});
process.on('uncaughtException', function onError() {});
process.on('unhandledRejection', function onRejection() {});
setImmediate(function fail() { throw new Error('late'); });
Promise.reject(1);
