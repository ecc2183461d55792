// A listener is marked on its own lines, and not where its stream was made.
// steps: main script / greet / ended / exit
// lines greet: 8-8 from 8
// lines ended: 9-9 from 9
const { stdin } = process;
stdin.setEncoding('utf8');
console.log('Who is there?');
stdin.on('data', function greet(name) { console.log('Hello', name); });
stdin.on('end', function ended() {});
