// The recording's clock, and the conversion to it from the clocks of the sources. It is CLOCK_MONOTONIC,
// which neither steps nor runs during a suspend.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock {
  int64_t start_ns;       // our CLOCK_MONOTONIC at time 0
  int64_t host_start_ns;  // the same outside any time namespace, as the kernel gives it
  bool has_counter;       // the processor's counter is steady, and the same on every core
  // The latest moment at which both were read, and the first since the counter last jumped.
  uint64_t count, first_count;
  int64_t now_ns, first_ns;
  int64_t floor_ns;  // when it last jumped
  double ns_per_count;
};

void clock_start(struct clock *clock);
int64_t clock_now(const struct clock *clock);
// Reads both clocks. Call it before each batch of conversions, which are most exact near that moment.
void clock_update(struct clock *clock);
// What reading the probe's clock takes, which is most of an event's cost.
double clock_read_cost_ns(const struct clock *clock);
int64_t clock_own_cpu_ns(void);

static inline int64_t clock_from_counter(const struct clock *clock, uint64_t count) {
  double since = (double)(int64_t)(count - clock->count) * clock->ns_per_count;
  if (since < (double)(clock->floor_ns - clock->now_ns)) return clock->floor_ns;
  return clock->now_ns + (int64_t)(since < 1e18 ? since : 1e18);
}

static inline int64_t clock_from_host(const struct clock *clock, uint64_t host_ns) {
  return (int64_t)(host_ns - (uint64_t)clock->host_start_ns);
}
