const a1 = () => console.log('a1');
const a2 = () => console.log('a2');
const b1 = () => console.log('b1');
const b2 = () => console.log('b2');
const b3 = () => console.log('b3');
const b4 = () => console.log('b4');
const done = Promise.resolve();
done.then(a1).then(a2);
done.then(b1).then(b2).then(b3).then(b4);
