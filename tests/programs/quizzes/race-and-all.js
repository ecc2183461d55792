// Each of a combinator's jobs is a step, and timers that only resolve a promise can be told apart.
// steps: main script / resolve 'hare' / Promise.any / 'any' / resolve 'tortoise' / Promise.any / exit
// after main script, timers: resolve 'hare' \(5 ms\); resolve 'tortoise' \(60 ms\)
// why Promise.any: The engine's job
const after = (delay, who) => new Promise((finish) => setTimeout(finish, delay, who));
Promise.any([after(5, 'hare'), after(60, 'tortoise')]).then((who) => console.log('any', who));
