// for await over a list waits for a timer, and no job is shown ready meanwhile.
// after main script, promises:
(async function drain() {
  for await (const item of [new Promise((resolve) => setTimeout(resolve, 5))]) console.log(item);
})();
