// The profile: sample by sample, and summed.
#include "trace/read/internal.h"
#include "trace/read/sums.h"

// Samples are written only roughly in time order: none is taken to come this many after a later one.
enum { MOST_DISORDER = 2 * BLOCK_ROWS };

typedef bool sample_visitor(void *context, int64_t loop, const struct profile_sample *sample);

static bool passes(const struct profile_sample *sample, struct profile_filter filter, struct range range) {
  return touches(range, sample->time_ns, sample->time_ns) &&
         (!filter.phases || filter.phases >> sample->phase & 1) &&
         (!filter.request || sample->request == MAX(filter.request, 0));
}

// In the order in which they were written. False if `visit` stopped it.
static bool visit_loop(struct trace *trace, int64_t loop, struct profile_filter filter, struct range range,
                       sample_visitor *visit, void *context) {
  if (filter.loop && filter.loop != loop) return true;
  g_auto(scoped_scan) scan = scan_begin(trace, loop, SERIES_PROFILE, range);
  for (struct block *block; (block = scan_next(&scan));) {
    for (size_t i = 0; i < block->count; i++) {
      int64_t row[SAMPLE_COLUMNS];
      struct profile_sample sample;
      block_row(block, i, row);
      sample_from_row(row, &sample);
      if (passes(&sample, filter, scan.range) && !visit(context, loop, &sample)) return false;
    }
  }
  return true;
}

struct sorter {
  GArray *waiting;  // struct profile_sample
  sample_visitor *visit;
  void *context;
};

static int compare_times(const void *left, const void *right) {
  const struct profile_sample *a = left, *b = right;
  return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static bool release_earliest(struct sorter *sorter, int64_t loop, guint count) {
  g_array_sort(sorter->waiting, compare_times);
  for (guint i = 0; i < count; i++)
    if (!sorter->visit(sorter->context, loop, &g_array_index(sorter->waiting, struct profile_sample, i)))
      return false;
  g_array_remove_range(sorter->waiting, 0, count);
  return true;
}

static bool sort_sample(void *context, int64_t loop, const struct profile_sample *sample) {
  struct sorter *sorter = context;
  return g_array_append_vals(sorter->waiting, sample, 1)->len < 2 * MOST_DISORDER ||
         release_earliest(sorter, loop, MOST_DISORDER);
}

void trace_visit_profile(struct trace *trace, struct profile_filter filter, struct range range,
                         sample_visitor *visit, void *context) {
  SNAPSHOT(trace);
  g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(struct profile_sample));
  struct sorter sorter = {waiting, visit, context};
  size_t count;
  const struct loop_status *loops = trace_loops(trace, &count);
  for (size_t i = 0; i < count; i++)
    if (!visit_loop(trace, loops[i].loop.id, filter, range, sort_sample, &sorter) ||
        !release_earliest(&sorter, loops[i].loop.id, waiting->len))
      return;
}

struct summing {
  GArray *entries;
  GHashTable *numbers;  // of the entries, from 1
};

static bool sum_sample(void *context, int64_t loop, const struct profile_sample *sample) {
  (void)loop;
  struct summing *summing = context;
  int64_t *number = sum_of(summing->numbers, sample->stack, sample->request, sample->phase, sample->cause);
  if (*number == 0) {
    struct profile_entry entry = {sample->stack, sample->request, sample->phase, sample->cause, 0, 0};
    *number = g_array_append_val(summing->entries, entry)->len;
  }
  struct profile_entry *entry = &g_array_index(summing->entries, struct profile_entry, *number - 1);
  entry->samples++;
  entry->weight_ns = sane_time(entry->weight_ns + sample->weight_ns);
  return true;
}

static int compare_weights(const void *left, const void *right) {
  const struct profile_entry *a = left, *b = right;
  return (a->weight_ns < b->weight_ns) - (a->weight_ns > b->weight_ns);
}

GArray *trace_profile(struct trace *trace, struct profile_filter filter, struct range range) {
  SNAPSHOT(trace);
  g_autoptr(GHashTable) numbers = sums_new();
  struct summing summing = {g_array_new(false, false, sizeof(struct profile_entry)), numbers};
  size_t count;
  const struct loop_status *loops = trace_loops(trace, &count);
  for (size_t i = 0; i < count; i++) visit_loop(trace, loops[i].loop.id, filter, range, sum_sample, &summing);
  g_array_sort(summing.entries, compare_weights);
  return summing.entries;
}

int64_t reader_sampled_ns(struct trace *trace, int64_t loop, struct range range) {
  int64_t weight_ns = 0;
  g_auto(scoped_scan) scan = scan_begin(trace, loop, SERIES_PROFILE, range);
  for (struct block *block; (block = scan_next(&scan));) {
    const int64_t *times = block_column(block, ROW_START), *weights = block_column(block, SAMPLE_WEIGHT);
    for (size_t i = 0; i < block->count; i++)
      if (touches(scan.range, times[i], times[i])) weight_ns += weights[i] * SAMPLE_UNIT_NS;
  }
  return weight_ns;
}
