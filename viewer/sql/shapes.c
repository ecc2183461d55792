#include "viewer/sql/shapes.h"

#include <string.h>

#include "trace/format/schema.h"

static inline int64_t cell(struct cursor *cursor, int column) {
  if (!cursor->block) return cursor->last_row[column];
  if (!cursor->unpacked[column]) cursor->unpacked[column] = block_column(cursor->block, column);
  return cursor->unpacked[column][cursor->index];
}

static void result_measure(sqlite3_context *context, int64_t value) {
  if (value >= 0) sqlite3_result_int64(context, value);
}

// A block that lies wholly in the range needs none of its times unpacked.
static bool next_block(struct cursor *cursor) {
  cursor->block = scan_next(&cursor->scan);
  if (!cursor->block) return false;
  memset(cursor->unpacked, 0, sizeof cursor->unpacked);
  struct range span = scan_block_span(&cursor->scan), range = cursor->scan.range;
  cursor->index = span.from_ns < range.from_ns ? block_first_from(cursor->block, ROW_END, range.from_ns) : 0;
  cursor->end = span.to_ns >= range.to_ns ? block_first_from(cursor->block, ROW_START, range.to_ns)
                                          : cursor->block->count;
  return true;
}

static bool next_row(struct cursor *cursor) {
  if (cursor->block && ++cursor->index < cursor->end) return true;
  while (next_block(cursor))
    if (cursor->index < cursor->end) return true;
  bool due = cursor->last_row_due;
  cursor->last_row_due = false;
  return due;
}

static void begin_ticks(struct cursor *cursor) {
  struct tick tick;
  int64_t lag_ns;
  cursor->last_row_due = trace_open_tick(cursor->trace, cursor->owner, &tick, &lag_ns);
  if (cursor->last_row_due) tick_to_row(&tick, cursor->last_row);
  cursor->scan = scan_begin(cursor->trace, cursor->owner, SERIES_TICKS, cursor->range);
  cursor->segment = SEGMENT_COUNT;
}

static int64_t time_in(struct cursor *cursor, unsigned segments) {
  int64_t ns = 0;
  for (; segments; segments &= segments - 1) ns += cell(cursor, segment_column(__builtin_ctz(segments)));
  return ns;
}

static void tick_column(struct cursor *cursor, sqlite3_context *context, int column) {
  enum { BUSY = 5, STATES, DEPTHS = STATES + PHASE_STATES };
  static const int stored[BUSY] = {0, ROW_START, ROW_END, TICK_ITERATIONS, TICK_LAG};
  if (column < BUSY) {
    sqlite3_result_int64(context, cell(cursor, stored[column]));
  } else if (column == BUSY) {
    sqlite3_result_int64(context, time_in(cursor, cursor->busy_segments));
  } else if (column < DEPTHS) {
    enum phase state = column - STATES;
    int64_t ns = time_in(cursor, cursor->segments_of[state]);
    if (ns != 0 || state >= PHASE_COUNT || cell(cursor, TICK_UNPHASED) == 0)
      sqlite3_result_int64(context, ns);
  } else {
    result_measure(context, cell(cursor, depth_column(column - DEPTHS)));
  }
}

static bool next_phase(struct cursor *cursor) {
  do {
    if (cursor->segment + 1 < SEGMENT_COUNT) {
      cursor->segment_start_ns += cell(cursor, segment_column(cursor->segment++));
      continue;
    }
    if (!next_row(cursor)) return false;
    cursor->segment = 0;
    cursor->segment_start_ns = cell(cursor, ROW_START);
  } while (cell(cursor, segment_column(cursor->segment)) == 0);
  return true;
}

static void phase_column(struct cursor *cursor, sqlite3_context *context, int column) {
  int64_t start_ns = cursor->segment_start_ns, ns = cell(cursor, segment_column(cursor->segment));
  const int64_t figures[] = {0, start_ns, start_ns + ns, cell(cursor, ROW_START), ns};
  if (column < (int)G_N_ELEMENTS(figures))
    sqlite3_result_int64(context, figures[column]);
  else
    sqlite3_result_text(context, phase_name(segment_phase(cursor->segment)), -1, SQLITE_STATIC);
}

static void begin_depths(struct cursor *cursor) {
  struct pool_depth now = trace_pool(cursor->trace, cursor->owner)->now;
  const int64_t row[] = {now.time_ns, UNMEASURED, now.queued, now.running, now.finished};
  memcpy(cursor->last_row, row, sizeof row);
  cursor->last_row_due = now.time_ns >= 0;
  cursor->scan = scan_begin(cursor->trace, cursor->owner, SERIES_DEPTHS, cursor->range);
}

static void pool_column(struct cursor *cursor, sqlite3_context *context, int column) {
  result_measure(context, cell(cursor, column - 1));
}

static void begin_work(struct cursor *cursor) {
  cursor->work_scan = work_scan_begin(cursor->trace, cursor->owner, cursor->range);
}

static bool next_work(struct cursor *cursor) {
  cursor->work = work_scan_next(&cursor->work_scan);
  if (cursor->work) cursor->rowid = cursor->work->id;
  return cursor->work;
}

static int64_t between(int64_t from_ns, int64_t to_ns) {
  return from_ns < 0 || to_ns < 0 ? UNMEASURED : to_ns - from_ns;
}

static void work_column(struct cursor *cursor, sqlite3_context *context, int column) {
  const struct work *work = cursor->work;
  const int64_t figures[] = {0,
                             work->queued_ns,
                             work->started_ns,
                             work->finished_ns,
                             work->called_back_ns,
                             between(work->queued_ns, work->started_ns),
                             between(work->started_ns, work->finished_ns),
                             work->id,
                             work->loop ? work->loop : UNMEASURED,
                             work->worker ? work->worker : UNMEASURED,
                             work->cancelled};
  if (column < (int)G_N_ELEMENTS(figures))
    result_measure(context, figures[column]);
  else
    sqlite3_result_text(context, column == G_N_ELEMENTS(figures) ? work->kind : work->detail, -1,
                        SQLITE_TRANSIENT);
}

static void begin_profile(struct cursor *cursor) {
  cursor->scan = scan_begin(cursor->trace, cursor->owner, SERIES_PROFILE, cursor->range);
}

static void begin_vitals(struct cursor *cursor) {
  cursor->scan = scan_begin(cursor->trace, cursor->owner, SERIES_VITALS, cursor->range);
}

// Samples are only roughly in order, so a block cannot be searched.
static bool next_instant(struct cursor *cursor) {
  do {
    if (!cursor->block || ++cursor->index >= cursor->block->count) {
      if (!(cursor->block = scan_next(&cursor->scan))) return false;
      cursor->index = 0;
    }
    block_row(cursor->block, cursor->index, cursor->last_row);
  } while (cursor->last_row[ROW_START] < cursor->scan.range.from_ns);
  return true;
}

static void sample_column(struct cursor *cursor, sqlite3_context *context, int column) {
  struct profile_sample sample;
  sample_from_row(cursor->last_row, &sample);
  const int64_t figures[] = {0, sample.time_ns, sample.weight_ns, sample.stack ? sample.stack : UNMEASURED,
                             sample.request ? sample.request : UNMEASURED};
  const char *const names[] = {sample.phase == PHASE_UNKNOWN ? NULL : phase_name(sample.phase),
                               cause_name(sample.cause)};
  if (column < (int)G_N_ELEMENTS(figures))
    result_measure(context, figures[column]);
  else
    sqlite3_result_text(context, names[column - (int)G_N_ELEMENTS(figures)], -1, SQLITE_STATIC);
}

static void vital_column(struct cursor *cursor, sqlite3_context *context, int column) {
  struct vitals vitals;
  vitals_from_row(cursor->last_row, &vitals);
  result_measure(context, column == 1 ? vitals.time_ns : vitals.value[column - 2]);
}

static void begin_stack(struct cursor *cursor) {
  cursor->end = trace_stack_frames(cursor->trace, cursor->owner, cursor->frames);
  cursor->index = 0;
}

static bool next_frame(struct cursor *cursor) {
  cursor->rowid = cursor->owner * DEEPEST_STACK + (int64_t)cursor->index;
  return cursor->index++ < cursor->end;
}

static void frame_column(struct cursor *cursor, sqlite3_context *context, int column) {
  size_t depth = cursor->index - 1;
  sqlite3_result_int64(context, column == 1 ? (int64_t)depth : cursor->frames[depth]);
}

const struct shape shapes[] = {
    {"ticks", "loop, start_ns, end_ns, iterations, lag_ns, busy_ns, " STATE_COLUMNS ", " DEPTH_COLUMNS,
     OWNER_LOOP, 0x6, begin_ticks, next_row, tick_column},
    {"phases", "loop, start_ns, end_ns, tick_start_ns, duration_ns, phase", OWNER_LOOP, 0xe, begin_ticks,
     next_phase, phase_column},
    {"pool_depths", "process, start_ns, end_ns, queued, running, finished", OWNER_POOL, 0x6, begin_depths,
     next_row, pool_column},
    {"work",
     "process, queued_ns, started_ns, finished_ns, called_back_ns, wait_ns, run_ns, id, loop, worker, "
     "cancelled, kind, detail",
     OWNER_POOL, 0x1e, begin_work, next_work, work_column},
    {"profile", "loop, time_ns, weight_ns, stack, request, phase, cause", OWNER_LOOP, 0x2, begin_profile,
     next_instant, sample_column},
    {"vitals", "process, time_ns, " VITAL_COLUMNS, OWNER_PROCESS, 0x2, begin_vitals, next_instant,
     vital_column},
    {"unpacked_stacks", "stack, depth, frame", OWNER_STACK, 0, begin_stack, next_frame, frame_column},
    {0},
};
