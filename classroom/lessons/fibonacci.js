const defer = process.argv[2] === 'nextTick'
  ? process.nextTick : setImmediate;

/** @type {(n: number) => number} */
const fib = (n) => n < 2 ? n : fib(n-1) + fib(n-2);

/** @param {number} n
 * @param {(value: number) => void} done */
function sliced(n, done) {
  defer(function slice() {
    if (n <= 30) return done(fib(n));
    sliced(n - 1, (a) => {
      sliced(n - 2, (b) => done(a + b));
    });
  });
}

let beats = 0;
const heart = setInterval(function beat() {
  beats++;
}, 10);

sliced(36, () => {
  clearInterval(heart);
  console.log(`beats: ${beats}`);
});
