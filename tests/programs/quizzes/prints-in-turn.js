// Output appears after the line that prints it.
// printed by each moment of main script: 0 3 6
console.log('né');
console.log('oh');
