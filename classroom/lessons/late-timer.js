const start = performance.now();
const elapsed = () => performance.now() - start;

setTimeout(function hog() {
  console.log('hog starts');
  while (elapsed() < 300);
}, 50);

setTimeout(function punctual() {
  console.log(`fired: ${elapsed().toFixed()} ms`);
}, 100);
