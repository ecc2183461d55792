#include "trace/histogram.h"

#include "trace/format/varint.h"

enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS };

static int bucket_of(int64_t value) {
  if (value < STEPS) return (int)value;
  int shift = 63 - __builtin_clzll((uint64_t)value) - STEP_BITS;
  return MIN(shift * STEPS + (int)(value >> shift), HISTOGRAM_BUCKETS - 1);
}

void histogram_add(struct histogram *histogram, int64_t value) {
  if (value < 0) return;
  struct histogram_bucket *bucket = &histogram->buckets[bucket_of(value)];
  bucket->count++;
  bucket->sum += value;
  histogram->count++;
  histogram->sum += value;
  histogram->max = MAX(histogram->max, value);
}

static int64_t quantile(const struct histogram *histogram, int percent) {
  int64_t above = histogram->count / 100 * (100 - percent) + histogram->count % 100 * (100 - percent) / 100;
  if (above == 0) return histogram->max;
  for (int i = HISTOGRAM_BUCKETS - 1; i >= 0; i--) {
    const struct histogram_bucket *bucket = &histogram->buckets[i];
    above -= bucket->count;
    if (above < 0 && bucket->count > 0) return bucket->sum / bucket->count;
  }
  return 0;
}

struct percentiles histogram_percentiles(const struct histogram *histogram) {
  if (histogram->count <= 0) return (struct percentiles){UNMEASURED, UNMEASURED, UNMEASURED};
  return (struct percentiles){quantile(histogram, 50), quantile(histogram, 99), histogram->max};
}

int64_t histogram_count_within(const struct histogram *histogram, int64_t bound) {
  int64_t count = 0;
  for (int i = bucket_of(bound + 1) - 1; i >= 0; i--) count += histogram->buckets[i].count;
  return count;
}

// The lag that is exceeded for `time_ns` in all. Between two buckets' means, the time above a lag is the sum
// of the longer delays less that lag for each of them.
static int64_t lag_exceeded_for(const struct histogram *delays, int64_t time_ns) {
  int64_t count = 0, sum = 0;
  for (int i = HISTOGRAM_BUCKETS - 1; i > 0; i--) {
    const struct histogram_bucket *bucket = &delays->buckets[i];
    if (bucket->count <= 0) continue;
    if (count > 0 && sum - count * (bucket->sum / bucket->count) >= time_ns) break;
    count += bucket->count;
    sum += bucket->sum;
  }
  return count > 0 && sum > time_ns ? (sum - time_ns) / count : 0;
}

struct percentiles histogram_lag(const struct histogram *delays, int64_t observed_ns) {
  if (observed_ns <= 0) return (struct percentiles){UNMEASURED, UNMEASURED, UNMEASURED};
  return (struct percentiles){lag_exceeded_for(delays, observed_ns / 2),
                              lag_exceeded_for(delays, observed_ns / 100), delays->max};
}

int64_t histogram_time_above(const struct histogram *delays, int64_t lag_ns) {
  int64_t time_ns = 0;
  for (int i = bucket_of(lag_ns); i < HISTOGRAM_BUCKETS; i++)
    time_ns += MAX(delays->buckets[i].sum - delays->buckets[i].count * lag_ns, 0);
  return time_ns;
}

double histogram_lag_integral(const struct histogram *delays) {
  double integral = 0;
  for (const struct histogram_bucket *at = delays->buckets; at < delays->buckets + HISTOGRAM_BUCKETS; at++)
    if (at->count > 0) integral += (double)at->sum * (double)at->sum / (double)at->count / 2;
  return integral;
}

void histogram_pack(const struct histogram *histogram, GByteArray *bytes) {
  g_byte_array_set_size(bytes, 0);
  varint_put(bytes, histogram->max);
  for (int i = 0, previous = 0, last = bucket_of(histogram->max); i <= last; i++) {
    if (histogram->buckets[i].count == 0) continue;
    varint_put(bytes, i - previous);
    varint_put(bytes, histogram->buckets[i].count);
    varint_put(bytes, histogram->buckets[i].sum);
    previous = i;
  }
}

bool histogram_merge(struct histogram *histogram, const void *bytes, size_t size) {
  struct input input = {.at = bytes, .left = size};
  int64_t max = varint_take(&input);
  histogram->max = MAX(histogram->max, max);
  for (int64_t i = 0; input.left > 0;) {
    int64_t step = varint_take(&input), count = varint_take(&input), sum = varint_take(&input);
    if (input.broken || step < 0 || step >= HISTOGRAM_BUCKETS - i || count < 0 || sum < 0) return false;
    i += step;
    histogram->buckets[i].count += count;
    histogram->buckets[i].sum += sum;
    histogram->count += count;
    histogram->sum += sum;
  }
  return !input.broken;
}
