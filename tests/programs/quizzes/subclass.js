// A subclass of Promise is scheduled where then was called.
// lines later: 5-5 from 5
class Vow extends Promise {}
const vow = Vow.resolve();
vow.then(function later() {});
