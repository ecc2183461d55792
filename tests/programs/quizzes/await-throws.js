// A rejected await throws inside its function.
// steps: main script / reject 'no' / attempt resumes / exit
// why attempt resumes: is rejected.*the await throws
(async function attempt() {
  try {
    await new Promise((_, reject) => setTimeout(reject, 1, 'no'));
  } catch (reason) {
    console.log(reason);
  }
})();
