// Loops, their totals and their single ticks.
#include <string.h>

#include "trace/format/summary.h"
#include "trace/read/internal.h"

bool reader_visit_finished_ticks(struct trace *trace, int64_t loop, struct range range,
                                 bool (*visit)(void *context, const struct tick *tick), void *context) {
  g_auto(scoped_scan) scan = scan_begin(trace, loop, SERIES_TICKS, range);
  for (struct block *block; (block = scan_next(&scan));) {
    for (size_t i = block_first_from(block, ROW_END, scan.range.from_ns); i < block->count; i++) {
      int64_t row[TICK_COLUMNS];
      block_row(block, i, row);
      if (row[ROW_START] >= range.to_ns) return true;
      if (!touches(scan.range, row[ROW_START], row[ROW_END])) continue;
      struct tick tick;
      tick_from_row(row, &tick);
      if (!visit(context, &tick)) return false;
    }
  }
  return true;
}

void trace_visit_ticks(struct trace *trace, int64_t loop, struct range range,
                       bool (*visit)(void *context, const struct tick *tick), void *context) {
  SNAPSHOT(trace);
  struct tick tick;
  int64_t lag_ns;
  if (reader_visit_finished_ticks(trace, loop, range, visit, context) &&
      trace_open_tick(trace, loop, &tick, &lag_ns) && touches(range, tick.start_ns, tick_end_ns(&tick)))
    visit(context, &tick);
}

static bool gather_tick(void *context, const struct tick *tick) {
  return gather(context, tick);
}

GArray *trace_ticks(struct trace *trace, int64_t loop, struct range range, size_t limit) {
  struct gathering gathering = {g_array_new(false, false, sizeof(struct tick)), limit};
  if (limit > 0) trace_visit_ticks(trace, loop, range, gather_tick, &gathering);
  return gathering.list;
}

struct tally {
  struct range range;
  struct summary sums;
  struct histogram delays;
};

// What is left of a delay when the range begins is a shorter delay.
static void tally_delay(struct tally *tally, int64_t lag_ns, int64_t end_ns) {
  int64_t from_ns = tally->range.from_ns > 0 ? tally->range.from_ns : -LATEST_NS;
  int64_t within_ns = overlap_ns((struct range){from_ns, tally->range.to_ns}, end_ns - lag_ns, end_ns);
  if (within_ns > 0) histogram_add(&tally->delays, within_ns);
}

static bool tally_tick(void *context, const struct tick *tick) {
  struct tally *tally = context;
  int64_t time_ns = tick->start_ns;
  if (touches(tally->range, time_ns, time_ns)) tally->sums.ticks += tick->iterations;
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    if (segment == SEGMENT_WAIT) tally_delay(tally, tick->lag_ns, time_ns);
    int64_t ns = tick->segment_ns[segment];
    if (ns > 0)
      tally->sums.state_ns[segment_phase(segment)] += overlap_ns(tally->range, time_ns, time_ns + ns);
    time_ns += ns;
  }
  return true;
}

// The tick after the range may end a delay that began in it.
static bool tally_next_tick(void *context, const struct tick *tick) {
  struct tally *tally = context;
  if (tick->start_ns < tally->range.to_ns) return true;
  tally_tick(tally, tick);
  return false;
}

static void tally_life(struct trace *trace, int64_t loop, struct tally *tally) {
  g_auto(scoped_query) row = database_query(&trace->database,
                                            "SELECT delays, ticks, " STATE_COLUMNS ", " DEPTH_COLUMNS
                                            ", max_lag_ns FROM loop_totals WHERE loop = ?",
                                            sql_integer(loop));
  if (!query_next(&row)) return;
  summary_from_query(&row, 1, &tally->sums);
  size_t size;
  const void *bytes = query_blob(&row, 0, &size);
  if (!histogram_merge(&tally->delays, bytes, size))
    database_fail(&trace->database, "a histogram is malformed");
}

static void note_open_tick(struct loop_status *status, const struct tick *tick, int64_t lag_ns) {
  int segment = SEGMENT_COUNT - 1;
  while (segment > 0 && tick->segment_ns[segment] == 0) segment--;
  status->open = status->loop.end_ns == UNMEASURED;
  status->now_ns = tick->segment_ns[segment];
  status->now = status->now_ns > 0 ? segment_phase(segment) : PHASE_UNKNOWN;
  status->now_lag_ns = lag_ns;
  for (int depth = 0; depth < DEPTH_COUNT; depth++)
    if (tick->depth[depth] >= 0) status->depth[depth] = tick->depth[depth];
}

static void conclude(const struct tally *tally, struct loop_totals *totals) {
  memcpy(totals->state_ns, tally->sums.state_ns, sizeof totals->state_ns);
  totals->ticks = tally->sums.ticks;
  totals->busy_ns = 0;
  for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) totals->busy_ns += totals->state_ns[phase];
  int64_t observed_ns = totals->busy_ns + totals->state_ns[PHASE_WAIT];
  totals->utilization = observed_ns > 0 ? (double)totals->busy_ns / (double)observed_ns : UNMEASURED;
  totals->lag_ns = histogram_lag(&tally->delays, observed_ns);
}

static void measure(struct trace *trace, struct loop_status *status, struct range range,
                    struct histogram *delays) {
  int64_t loop = status->loop.id, lag_ns;
  bool life = range.from_ns <= 0 && range.to_ns == INT64_MAX;
  struct tally tally = {.range = life ? range : reader_reachable(trace, range)};
  memset(tally.sums.depth, UNMEASURED, sizeof tally.sums.depth);
  if (life) {
    tally_life(trace, loop, &tally);
  } else {
    reader_visit_finished_ticks(trace, loop, range, tally_tick, &tally);
    reader_visit_finished_ticks(trace, loop, (struct range){range.to_ns, INT64_MAX}, tally_next_tick, &tally);
  }
  memcpy(status->depth, tally.sums.depth, sizeof status->depth);
  struct tick tick;
  if (trace_open_tick(trace, loop, &tick, &lag_ns)) {
    tally_tick(&tally, &tick);
    tally_delay(&tally, lag_ns, tick_end_ns(&tick));
    note_open_tick(status, &tick, lag_ns);
  }
  conclude(&tally, &status->totals);
  if (delays) *delays = tally.delays;
}

void trace_loop_totals(struct trace *trace, int64_t loop, struct range range, struct loop_totals *totals,
                       struct histogram *delays) {
  SNAPSHOT(trace);
  struct loop_status status = {.loop.id = loop};
  measure(trace, &status, range, delays);
  if (totals) *totals = status.totals;
}

static void read_loops(struct trace *trace) {
  static const struct process unknown = {
      .end_ns = UNMEASURED, .exit_code = UNMEASURED, .exit_signal = UNMEASURED, .pool_threads = UNMEASURED};
  SNAPSHOT(trace);
  g_autoptr(GArray) earlier = g_steal_pointer(&trace->earlier_loops);
  trace->loops = g_array_new(false, false, sizeof(struct loop_status));
  g_auto(scoped_query) row = database_query(
      &trace->database,
      "SELECT id, process, tid, name, ticks_estimated, handles, start_ns, end_ns FROM threads ORDER BY id");
  while (query_next(&row)) {
    const struct process *process = trace_process(trace, query_integer(&row, 1));
    struct loop_status status = {.loop = {.id = query_integer(&row, 0),
                                          .process = query_integer(&row, 1),
                                          .tid = query_small(&row, 2),
                                          .name = reader_text(trace, &row, 3),
                                          .ticks_estimated = query_integer(&row, 4),
                                          .handles = reader_text(trace, &row, 5),
                                          .start_ns = query_time(&row, 6),
                                          .end_ns = query_measure(&row, 7)},
                                 .process = process ? process : &unknown,
                                 .now = PHASE_UNKNOWN};
    const struct loop_status *known =
        earlier ? reader_find(earlier->data, earlier->len, sizeof *known, status.loop.id) : NULL;
    if (known && known->loop.end_ns >= 0) {
      struct loop_status fresh = status;
      status = *known;
      status.loop = fresh.loop;
      status.process = fresh.process;
    } else {
      measure(trace, &status, ALL_TIME, NULL);
    }
    g_array_append_val(trace->loops, status);
  }
}

const struct loop_status *trace_loops(struct trace *trace, size_t *count) {
  if (!trace->loops) read_loops(trace);
  *count = trace->loops->len;
  return (const struct loop_status *)trace->loops->data;
}

const struct loop_status *trace_loop(struct trace *trace, int64_t id) {
  size_t count;
  const struct loop_status *loops = trace_loops(trace, &count);
  return reader_find(loops, count, sizeof *loops, id);
}
