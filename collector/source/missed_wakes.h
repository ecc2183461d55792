// A hook on a function's return misses a call that began before it, or before any other tool hooked that
// function. This notices a loop that has left such a wait, so that a stall which follows is not taken for
// idle time.
#pragma once

#include "collector/tracee/tracee.h"

struct missed_wakes {
  int64_t checked_ns, before_ns;
  GArray *suspects;
};

struct missed_wakes missed_wakes_new(void);
void missed_wakes_clear(struct missed_wakes *missed);
// Once a pass, after the events up to `ns`.
void missed_wakes_check(struct missed_wakes *missed, struct tracee *tracee, const struct tracee_setup *setup,
                        int64_t ns);
