// The processor's own clock, which takes a third of the time of clock_gettime to read.
#pragma once

#include "trace/event.h"

#define EVENT_COUNTER_CLOCKSOURCE "tsc"

static inline u64 event_counter(void) {
  return __builtin_ia32_rdtsc();
}
