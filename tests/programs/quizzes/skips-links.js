// An error passes each then that has no callback for it, a job at a time.
// steps: main script / pass error on / rescue / pass value on / end / exit
// why rescue: is rejected
Promise.reject(new Error('x')).then(function skipped() {}).catch(function rescue() {})
  .catch(function unneeded() {}).then(function end() {});
