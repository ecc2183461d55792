const timeout = () => console.log('timeout');
const immediate = () => console.log('immediate');
const promise = () => console.log('promise');
const tick = () => console.log('tick');

setTimeout(timeout, 0);
setImmediate(immediate);
Promise.resolve().then(promise);
process.nextTick(tick);
console.log('end of script');
