// Keeps a chore whose cost grows with the process, such as listing its connections, to a small share of a
// core.
#pragma once

#include "collector/proc/clock.h"
#include "collector/tracee/ledger.h"

// When to do it again: at least `least_ns` after `ns`, and later the more it has taken since this reading of
// clock_own_cpu_ns. The processes of one recording share the allowance.
static inline int64_t thrift_next_ns(const struct ledger *ledger, int64_t ns, int64_t least_ns,
                                     int64_t cpu_before_ns) {
  enum { REST_TO_WORK = 500, PROCESSES_AT_FULL_RATE = 4, LONGEST_REST_S = 60 };
  int64_t rest_ns = (clock_own_cpu_ns() - cpu_before_ns) * REST_TO_WORK *
                    (int64_t)MAX(ledger->process_count / PROCESSES_AT_FULL_RATE, 1);
  return ns + MAX(least_ns, MIN(rest_ns, LONGEST_REST_S * NS_PER_S));
}
