// An async generator's yield is a job of the engine's, and not a return to its code.
// steps: main script / count yields / main script resumes / main script resumes / exit
async function* count() { yield 1; }
for await (const number of count()) console.log(number);
