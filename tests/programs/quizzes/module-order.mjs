// In an ES module, a promise job beats nextTick.
// steps: main script / job / ticked / exit
// why job: An ES module itself runs as a promise job
process.nextTick(function ticked() {});
Promise.resolve().then(function job() {});
