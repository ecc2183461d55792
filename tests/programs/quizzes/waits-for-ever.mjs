// A top-level await that nothing will settle.
// steps: main script / main script resumes / error
// why error: await on line 5 never settled.*status 13
await null;
await new Promise(function forget() {});
