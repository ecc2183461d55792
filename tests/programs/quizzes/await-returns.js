// An await returns to its caller, and resumes with nothing beneath it.
// steps: main script / work resumes / exit
// moments main script: call 9 / call 6 on 9 / await 6 on 9 / back 10 / return 10
// moments work resumes: resume 6 / line 7 / return 8
async function work() {
  await null;
  console.log('resumed');
}
work();
console.log('went on');
