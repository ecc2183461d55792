async function inner() { console.log('inner'); }
async function outer() {
  console.log('before await');
  await inner();
  console.log('after await');
}
const timer = () => console.log('timer');
setTimeout(timer, 0);
outer();
console.log('end of script');
