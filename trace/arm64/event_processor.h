// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the sources of events need to know of arm64.
#pragma once

#include "trace/event.h"

// How much longer than 40 bytes a C library's mutex may be. glibc's is, and musl's is not.
enum { EVENT_MUTEX_EXCESS = 8 };
enum { EVENT_REGISTERS = 33, EVENT_LARGEST_PAGE = 65536 };

// The processor's own clock. Without the barrier it could be read ahead of taking a lock, and so seem earlier
// than an event of the thread that gave the lock up.
#define EVENT_COUNTER_CLOCKSOURCE "arch_sys_counter"
#ifndef __bpf__
static inline u64 event_counter(void) {
  u64 count;
  __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
  return count;
}
#endif
