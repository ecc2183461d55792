// A timer that is unref'd does not keep the loop alive, and the ending says so.
// steps: main script / exit
// why exit: still waits was unref'd
setTimeout(function never() {}, 60000).unref();
