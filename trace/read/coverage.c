// What a trace saw of a range, and what it may have missed.
#include "trace/each.h"
#include "trace/read/internal.h"

enum {
  STALLS = 1 << ASPECT_STALLS,
  LAG = 1 << ASPECT_LAG,
  PHASES = 1 << ASPECT_PHASES,
  WORK = 1 << ASPECT_WORK,
  PROFILE = 1 << ASPECT_PROFILE,
  EVERYTHING = (1 << ASPECT_COUNT) - 1,
};

// The gravest first.
enum gap {
  GAP_DAMAGED,
  GAP_CUT_SHORT,
  GAP_ONE_LOOK,
  GAP_LOST,
  GAP_DROPPED,
  GAP_NO_LOOP,
  GAP_UNOBSERVED,
  GAP_WATCHED,
  GAP_SAMPLED,
  GAP_UNPHASED,
  GAP_UNTRACED_WORK,
  GAP_OLD_FORMAT,
  GAP_UNSAMPLED,
  GAP_COUNT,
};

static const char *const reasons[GAP_COUNT] = {
    [GAP_DAMAGED] = "the trace is damaged",
    [GAP_CUT_SHORT] = "the recorder was killed or failed, or the trace was copied without its -wal file",
    [GAP_ONE_LOOK] = "the program was looked at only for an instant",
    [GAP_LOST] = "events were lost",
    [GAP_DROPPED] = "the oldest part of the trace was dropped to keep to --keep or --max-size",
    [GAP_NO_LOOP] = "no event loop was seen to turn",
    [GAP_UNOBSERVED] = "a loop was out of sight for some of the time",
    [GAP_WATCHED] = "a loop was at times only watched from outside, which shows neither phases nor work",
    [GAP_SAMPLED] = "phases and work were probed only in windows, to keep within the budget",
    [GAP_UNPHASED] = "phases were not traced for all of the time",
    [GAP_UNTRACED_WORK] = "the threadpool was not traced for all of the time",
    [GAP_OLD_FORMAT] = "the version that recorded the trace kept no profile",
    [GAP_UNSAMPLED] = "too few samples could be taken",
};

// Under this much busy time, having no samples is chance.
#define ENOUGH_TO_SAMPLE_NS (300 * NS_PER_MS)

struct review {
  struct trace *trace;
  int64_t process;
  struct range range;
  bool whole;
  unsigned missed[GAP_COUNT];  // the aspects that each gap hides
  struct coverage coverage;
};

static bool concerns(const struct review *review, int64_t process) {
  return !review->process || !process || review->process == process;
}

static int64_t measure(const struct review *review, const char *sql) {
  return database_measure(&review->trace->database, sql);
}

// The totals of a loop's life, and its episodes, outlast its ticks. A loop is dropped only if it has no
// episode.
static void review_retention(struct review *review) {
  if (review->trace->reach_ns <= MAX(review->range.from_ns, 0)) return;
  review->missed[GAP_DROPPED] = review->whole ? PHASES | WORK | PROFILE : EVERYTHING;
  if (measure(review, "SELECT max(id) > count(*) FROM threads") > 0) review->missed[GAP_DROPPED] |= LAG;
  if (measure(review, "SELECT max(id) > count(*) FROM episodes") > 0) review->missed[GAP_DROPPED] |= STALLS;
}

static void review_stretches(struct review *review) {
  struct trace *trace = review->trace;
  g_autoptr(GArray) stretches = trace_stretches(trace, review->range);
  EACH (struct stretch, stretch, stretches) {
    if (!concerns(review, stretch->process)) continue;
    if (stretch->kind == STRETCH_LOST) review->missed[GAP_LOST] = EVERYTHING;
    if (stretch->kind == STRETCH_SAMPLED) review->missed[GAP_SAMPLED] = PHASES | WORK;
    if (stretch->kind == STRETCH_WATCHED) review->missed[GAP_WATCHED] = PHASES | WORK;
  }
  // Losses with no stretch could have been at any time, or else their stretches were dropped.
  int64_t placed = measure(review, "SELECT total(count) FROM stretches WHERE kind = 'lost'");
  if (trace->recording.lost_events > placed &&
      (trace->reach_ns == 0 || review->range.from_ns < trace->reach_ns))
    review->missed[GAP_LOST] = EVERYTHING;
}

// A loop's ticks begin and end a little within its life, and no stall fits in less than the threshold.
static int64_t tolerance_ns(const struct review *review) {
  return MAX(review->trace->recording.threshold_ns, 10 * NS_PER_MS);
}

// True if it turned in the range.
static bool review_loop(struct review *review, const struct loop_status *status) {
  struct trace *trace = review->trace;
  const struct loop *loop = &status->loop;
  int64_t end_ns = loop->end_ns >= 0 ? loop->end_ns : trace->recording.duration_ns;
  if (!touches(review->range, loop->start_ns, end_ns)) return false;
  if (status->process->source == SOURCE_PROC) review->missed[GAP_ONE_LOOK] = EVERYTHING;
  struct loop_totals totals = status->totals;
  if (!review->whole) trace_loop_totals(trace, loop->id, review->range, &totals, NULL);
  int64_t unobserved_ns = overlap_ns(review->range, loop->start_ns, end_ns);
  for (int state = 0; state < PHASE_STATES; state++) unobserved_ns -= totals.state_ns[state];
  if (unobserved_ns >= tolerance_ns(review)) {
    review->missed[GAP_UNOBSERVED] = EVERYTHING;
    review->coverage.unobserved_ns = MAX(review->coverage.unobserved_ns, unobserved_ns);
  }
  bool unphased = totals.state_ns[PHASE_UNKNOWN] > totals.busy_ns / 100;
  if (unphased) review->missed[GAP_UNPHASED] = PHASES;
  // Format 1 says nothing of a pool in which it saw no work, but it traced work whenever it traced phases.
  if (unphased && trace->format == 1 && status->process->libuv && !trace_pool(trace, loop->process))
    review->missed[GAP_UNTRACED_WORK] = WORK;
  if (totals.busy_ns > ENOUGH_TO_SAMPLE_NS &&
      reader_sampled_ns(trace, loop->id, review->range) < totals.busy_ns / 2)
    review->missed[GAP_UNSAMPLED] = PROFILE;
  return totals.utilization >= 0;
}

// Times are unpacked only from the few blocks that have a depth which was not measured.
static int64_t untraced_ns(struct trace *trace, int64_t process, struct range range) {
  int64_t total_ns = 0;
  g_auto(scoped_scan) scan = scan_begin(trace, process, SERIES_DEPTHS, range);
  for (struct block *block; (block = scan_next(&scan));) {
    const int64_t *queued = block_column(block, POOL_QUEUED);
    for (size_t i = 0; i < block->count; i++)
      if (queued[i] < 0)
        total_ns += overlap_ns(range, block_column(block, ROW_START)[i], block_column(block, ROW_END)[i]);
  }
  return total_ns;
}

static void review_pool(struct review *review, const struct process *process) {
  struct pool_depth last = trace_pool(review->trace, process->id)->now;
  int64_t end_ns = process->end_ns >= 0 ? process->end_ns : review->trace->recording.duration_ns;
  int64_t missed_ns = untraced_ns(review->trace, process->id, review->range);
  if (last.time_ns >= 0 && last.queued < 0) missed_ns += overlap_ns(review->range, last.time_ns, end_ns);
  if (missed_ns >= tolerance_ns(review)) review->missed[GAP_UNTRACED_WORK] = WORK;
}

static void review_processes(struct review *review) {
  size_t count;
  const struct loop_status *loops = trace_loops(review->trace, &count);
  bool turned = false;
  for (size_t i = 0; i < count; i++)
    if (concerns(review, loops[i].loop.process)) turned |= review_loop(review, &loops[i]);
  if (!turned) review->missed[GAP_NO_LOOP] = EVERYTHING;
  const struct process *processes = trace_processes(review->trace, &count);
  for (size_t i = 0; i < count; i++)
    if (concerns(review, processes[i].id) && trace_pool(review->trace, processes[i].id))
      review_pool(review, &processes[i]);
}

struct coverage trace_coverage(struct trace *trace, int64_t process, struct range range) {
  SNAPSHOT(trace);
  struct review review = {trace, process, range, .whole = range.from_ns <= 0 && range.to_ns == INT64_MAX};
  if (!trace->recording.complete && !trace_growing(trace) && range.to_ns > trace->recording.duration_ns)
    review.missed[GAP_CUT_SHORT] = EVERYTHING;
  if (trace->format == 1) review.missed[GAP_OLD_FORMAT] = PROFILE;
  review_retention(&review);
  review_stretches(&review);
  review_processes(&review);
  if (trace_damage(trace)) review.missed[GAP_DAMAGED] = EVERYTHING;
  for (int gap = GAP_COUNT - 1; gap >= 0; gap--)
    for (int aspect = 0; aspect < ASPECT_COUNT; aspect++)
      if (review.missed[gap] >> aspect & 1) review.coverage.gap[aspect] = reasons[gap];
  review.coverage.estimated = review.missed[GAP_WATCHED];
  return review.coverage;
}
