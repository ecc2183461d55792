#include "collector/proc/clock.h"

#include <criterion/criterion.h>
#include <glib.h>

#include "event_processor.h"
#include "trace/model.h"

static void expect_counter_agrees(struct clock *clock) {
  int64_t before = clock_now(clock);
  uint64_t count = event_counter();
  int64_t after = clock_now(clock);
  g_usleep(3000);
  clock_update(clock);
  int64_t converted = clock_from_counter(clock, count);
  cr_expect(converted > before - 20 * NS_PER_US && converted < after + 20 * NS_PER_US);
}

// During a suspend the counter may run on while CLOCK_MONOTONIC stands still.
Test(clock, a_jump_of_the_counter_bends_no_time) {
  struct clock clock;
  clock_start(&clock);
  expect_counter_agrees(&clock);
  uint64_t hour = (uint64_t)(3600e9 / clock.ns_per_count);
  int64_t last_update_ns = clock.now_ns;
  clock.count -= hour;
  clock.first_count -= hour;
  uint64_t before_suspend = event_counter() - hour;
  clock_update(&clock);
  cr_expect_eq(clock_from_counter(&clock, before_suspend), last_update_ns);
  expect_counter_agrees(&clock);
}
