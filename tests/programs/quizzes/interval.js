// An interval goes back into its queue until it is cleared.
// steps: main script / beat / beat / exit
// after beat, timers: beat \(2 ms\)
// why beat: This 2 ms interval is due
let beats = 0;
const heart = setInterval(function beat() { if (++beats === 2) clearInterval(heart); }, 2);
