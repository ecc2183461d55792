// What follows a finally comes three turns after it.
// steps: main script / tidy / end finally / adopt: call then / adopt: settle / next / exit
Promise.resolve().finally(function tidy() {}).then(function next() {});
