// Callbacks that look alike are numbered.
// after main script, immediates: show #1; show #2; show #3
for (var i = 0; i < 3; i++) setImmediate(function show() { console.log(i); });
