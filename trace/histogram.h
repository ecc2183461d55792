// Durations in buckets that are each at most a sixteenth wide. A bucket keeps its sum as well as its count,
// so a duration that is alone in its bucket is known exactly. A zeroed histogram is empty.
#pragma once

#include <glib.h>

#include "trace/model.h"

enum { HISTOGRAM_BUCKETS = 16 * 48 };

struct histogram {
  int64_t count, sum, max;
  struct histogram_bucket {
    int64_t count, sum;
  } buckets[HISTOGRAM_BUCKETS];
};

// All UNMEASURED when there was nothing to measure.
struct percentiles {
  int64_t p50, p99, max;
};

void histogram_add(struct histogram *histogram, int64_t value);  // negative values are ignored
struct percentiles histogram_percentiles(const struct histogram *histogram);
// How many values are at most `bound`. A bucket counts whole or not at all, so this never falls as values
// are added.
int64_t histogram_count_within(const struct histogram *histogram, int64_t bound);

// For a histogram of delays: lag falls from L to 0 during a delay of length L, and is 0 at any other time.
struct percentiles histogram_lag(const struct histogram *delays, int64_t observed_ns);
int64_t histogram_time_above(const struct histogram *delays, int64_t lag_ns);
double histogram_lag_integral(const struct histogram *delays);  // of lag over time, in ns squared

void histogram_pack(const struct histogram *histogram, GByteArray *bytes);  // replaces what `bytes` held
// Adds a packed histogram to this one. False if the bytes are malformed.
bool histogram_merge(struct histogram *histogram, const void *bytes, size_t size);
