#include "collector/proc/clock.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "event_processor.h"
#include "trace/model.h"

static int64_t read_clock(clockid_t id) {
  struct timespec now;
  clock_gettime(id, &now);
  return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_now(const struct clock *clock) {
  return read_clock(CLOCK_MONOTONIC) - clock->start_ns;
}

int64_t clock_own_cpu_ns(void) {
  return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

// The tightest of a few tries, as we may lose the processor between the two reads.
static void read_both(struct clock *clock) {
  uint64_t tightest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; attempt++) {
    uint64_t before = event_counter();
    int64_t now = clock_now(clock);
    uint64_t width = event_counter() - before;
    if (width >= tightest) continue;
    tightest = width;
    clock->count = before + width / 2;
    clock->now_ns = now;
  }
}

void clock_update(struct clock *clock) {
  struct clock before = *clock;
  read_both(clock);
  double elapsed = (double)(clock->now_ns - before.now_ns);
  double predicted = (double)(int64_t)(clock->count - before.count) * clock->ns_per_count;
  if (clock->ns_per_count > 0 && fabs(predicted - elapsed) > NS_PER_MS + elapsed / 100) {
    // A suspend or a migration. What was counted before it is placed no earlier than the last update.
    clock->floor_ns = before.now_ns;
    clock->first_count = clock->count;
    clock->first_ns = clock->now_ns;
  } else if (clock->count != clock->first_count) {
    clock->ns_per_count =
        (double)(clock->now_ns - clock->first_ns) / (double)(clock->count - clock->first_count);
  }
}

void clock_start(struct clock *clock) {
  g_autofree char *source = NULL;
  // The kernel keeps time by the counter only if it has found it sound.
  g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source, NULL,
                      NULL);
  *clock = (struct clock){.start_ns = read_clock(CLOCK_MONOTONIC),
                          .has_counter = g_strcmp0(source, EVENT_COUNTER_CLOCKSOURCE "\n") == 0};
  clock->host_start_ns = clock->start_ns - procfs_monotonic_offset(getpid());
  read_both(clock);
  clock->first_count = clock->count;
  clock->first_ns = clock->now_ns;
  while (clock_now(clock) < clock->first_ns + 50 * NS_PER_US) continue;
  clock_update(clock);
}

double clock_read_cost_ns(const struct clock *clock) {
  enum { READS = 100, ROUNDS = 5 };
  int64_t fastest = INT64_MAX;
  for (int round = 0; round < ROUNDS; round++) {
    int64_t start = clock_now(clock);
    for (int read = 0; read < READS; read++)
      (void)(clock->has_counter ? (int64_t)event_counter() : clock_now(clock));
    int64_t elapsed = clock_now(clock) - start;
    fastest = MIN(fastest, elapsed);
  }
  return (double)fastest / READS;
}
