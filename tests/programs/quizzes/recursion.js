// The stack grows and shrinks with each call.
// moments main script: call 7 / call 4 on 7 / line 5 on 7 / call 4 on 5 7 / return 4 on 5 7 / return 5 on 7 / return 7
function factorial(n) {
  if (n === 1) return 1;
  return n * factorial(n - 1);
}
factorial(2);
