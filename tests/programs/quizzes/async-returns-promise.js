// An async function that returns a promise is two turns slower than one that returns a value.
// steps: main script / adopt: call then / plain / adopt: settle / wrapped / exit
// after main script, promises: adopt: call then; plain
(async () => Promise.resolve())().then(function wrapped() {});
(async () => 1)().then(function plain() {});
