// The lanes of what a process holds.
#include "viewer/screen/lanes/plot.h"

enum { NO_LIMIT = VITAL_COUNT };

// A total of nanoseconds grows by a share of each second.
static struct figure format_share(int64_t ns) {
  return format_percent(ns < 0 ? UNMEASURED : (double)ns / NS_PER_S);
}

// A figure far below `least_scale` is nothing to look at, and should look small.
static const struct {
  const char *label;
  struct figure (*format)(int64_t value);
  int64_t least_scale;
  int limit;
} looks[VITAL_COUNT] = {
    [VITAL_RESIDENT_BYTES] = {"memory", format_size, 1, VITAL_MEMORY_LIMIT_BYTES},
    [VITAL_HEAP_BYTES] = {"heap", format_size, 1, VITAL_HEAP_LIMIT_BYTES},
    [VITAL_GC_NS] = {"gc", format_share, NS_PER_S / 4, NO_LIMIT},
    [VITAL_MAJOR_FAULTS] = {"page-ins/s", format_count, 100, NO_LIMIT},
    [VITAL_THROTTLED_NS] = {"throttled", format_share, NS_PER_S / 4, NO_LIMIT},
    [VITAL_DESCRIPTORS] = {"open fds", format_count, 64, VITAL_DESCRIPTOR_LIMIT},
    [VITAL_CONNECTIONS] = {"connected", format_count, 8, NO_LIMIT},
    [VITAL_UNSENT_BYTES] = {"unsent", format_size, 1000000, NO_LIMIT},
    [VITAL_TIMERS] = {"app timers", format_count, 8, NO_LIMIT},
};

const char *vital_lane_label(enum vital vital) {
  return looks[vital].label;
}

static bool is_near_limit(const struct vitals *vitals, int vital) {
  int64_t limit = looks[vital].limit == NO_LIMIT ? UNMEASURED : vitals->value[looks[vital].limit];
  return limit > 0 && vitals->value[vital] >= limit - limit / 10;
}

struct figure plot_vital(const struct plot *plot, int index) {
  const struct lanes *lanes = plot->lanes;
  int64_t peak = UNMEASURED;
  for (int i = 0; i < plot->area.width; i++) peak = MAX(peak, lanes->vitals[i].value[index]);
  for (int i = 0; i < plot->area.width; i++)
    plot_bar(plot, i, (double)lanes->vitals[i].value[index] / (double)MAX(peak, looks[index].least_scale),
             is_near_limit(&lanes->vitals[i], index) ? COLOUR_WARNING : COLOUR_DEPTH);
  return looks[index].format(lanes->cursor == NO_CURSOR ? peak : lanes->vitals[lanes->cursor].value[index]);
}
