// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the sources of events need to know of x86-64.
#pragma once

#include "trace/event.h"

// How much longer than 40 bytes a C library's mutex may be.
enum { EVENT_MUTEX_EXCESS = 0 };
enum { EVENT_REGISTERS = 17, EVENT_LARGEST_PAGE = 4096 };

// The processor's own clock, which takes a third of the time of clock_gettime to read.
#define EVENT_COUNTER_CLOCKSOURCE "tsc"
#ifndef __bpf__
static inline u64 event_counter(void) {
  return __builtin_ia32_rdtsc();
}
#endif
