// How a lesson in C tells the stepper about its callbacks, through the
// probe's library.
#pragma once

#include <errno.h>
#include <loopscope.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

// Goes round a callback where it is handed to libuv, and so marks the
// line that scheduled it.
#define QUEUE(callback) \
  (loopscope_counter(#callback, __LINE__), callback)

// As a function's first statement, makes each call of it a step.
#define STEP() STEP_NAMED(__func__)
// Makes the rest of a block a step, shown as the function of that name.
#define STEP_NAMED(name)      \
  loopscope_span_begin(name); \
  __attribute__((cleanup(end_step), unused)) int step_

static inline void end_step(const int *step) {
  (void)step;
  fflush(stdout);
  loopscope_counter("bytes printed", ftell(stdout));
  loopscope_span_end();
}

// Ends the program if a system call failed.
#define MUST(call) must(call, #call)

static inline int must(long result, const char *call) {
  if (result >= 0) return (int)result;
  perror(call);
  exit(1);
}

static inline double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Raises a limit of this process as far as it may, and returns it.
static inline long raise_limit(int resource) {
  struct rlimit limit;
  MUST(getrlimit(resource, &limit));
  limit.rlim_cur = limit.rlim_max;
  MUST(setrlimit(resource, &limit));
  return limit.rlim_max > INT32_MAX ? INT32_MAX : (long)limit.rlim_max;
}
