// A read through fs/promises shows in the I/O queue while it is under way.
// steps: main script / size resumes / exit
// after main script, I/O: readFile
// why readFile: Pool worker \d finished
// after main script without housekeeping, I/O: size resumes
(async function size() {
  return (await require('node:fs/promises').readFile(__filename)).length;
})();
