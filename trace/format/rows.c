#include "trace/format/rows.h"

#include <string.h>

#include "trace/format/schema.h"

// A tick starts where the one before it ended, ends after its segments, and mostly has for its lag the busy
// span between the two waits. `sign` is -1 to take that span away, and 1 to add it.
static void apply_busy_spans(block_cells *columns, size_t count, int64_t sign) {
  int64_t *restrict lag = columns[TICK_LAG];
  for (int segment = SEGMENT_TIMERS_FIRST; segment < SEGMENT_COUNT; segment++) {
    if (segment == SEGMENT_WAIT) continue;
    const int64_t *restrict values = columns[TICK_SEGMENTS + segment];
    size_t back = segment > SEGMENT_WAIT;
    if (sign > 0)
      for (size_t i = back; i < count; i++) lag[i] += values[i - back];
    else
      for (size_t i = back; i < count; i++) lag[i] -= values[i - back];
  }
}

static void predict_from_previous_end(block_cells *columns, size_t count) {
  for (size_t i = count; i-- > 0;) {
    columns[ROW_END][i] -= columns[ROW_START][i];
    if (i > 0) columns[ROW_START][i] -= columns[ROW_END][i - 1];
  }
}

static void restore_from_previous_end(struct block *block) {
  int64_t *start = block_stored_column(block, ROW_START), *end = block_stored_column(block, ROW_END);
  int64_t time_ns = 0;
  for (size_t i = 0, count = block->count; i < count; i++) {
    start[i] = time_ns += start[i];
    end[i] = time_ns += end[i];
  }
}

static void predict_ticks(block_cells *columns, size_t count) {
  predict_from_previous_end(columns, count);
  memset(columns[ROW_END], 0, count * sizeof(int64_t));
  apply_busy_spans(columns, count, -1);
}

static void restore_ticks(struct block *block) {
  size_t count = block->count;
  int64_t *restrict length = block_stored_column(block, ROW_END);
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    const int64_t *values = block_stored_column(block, TICK_SEGMENTS + segment);
    for (size_t i = 0; i < count; i++) length[i] += values[i];
  }
  block_stored_column(block, TICK_LAG);
  apply_busy_spans(block->columns, count, 1);
  restore_from_previous_end(block);
}

static void predict_work(block_cells *columns, size_t count) {
  for (size_t i = count; i-- > 0;) {
    columns[ROW_END][i] -= columns[ROW_START][i] + columns[WORK_WAIT][i] + columns[WORK_RUN][i];
    if (i == 0) break;
    columns[ROW_START][i] -= columns[ROW_START][i - 1];
    columns[WORK_ID][i] -= columns[WORK_ID][i - 1];
  }
}

static void restore_work(struct block *block) {
  int64_t *start = block_stored_column(block, ROW_START), *end = block_stored_column(block, ROW_END);
  int64_t *id = block_stored_column(block, WORK_ID);
  const int64_t *wait = block_stored_column(block, WORK_WAIT), *run = block_stored_column(block, WORK_RUN);
  for (size_t i = 0; i < block->count; i++) {
    if (i > 0) start[i] += start[i - 1];
    if (i > 0) id[i] += id[i - 1];
    end[i] += start[i] + wait[i] + run[i];
  }
}

const struct layout *series_layout(int series) {
  enum { SPAN = 1 << ROW_START | 1 << ROW_END };
  static const struct layout ticks = {TICK_COLUMNS, SPAN | 1 << TICK_LAG, predict_ticks, restore_ticks};
  static const struct layout work = {WORK_COLUMNS, SPAN | 1 << WORK_ID, predict_work, restore_work};
  static const struct layout loads = {LOAD_COLUMNS, SPAN, predict_from_previous_end,
                                      restore_from_previous_end};
  static const struct layout depths = {POOL_COLUMNS, SPAN, predict_from_previous_end,
                                       restore_from_previous_end};
  return series == SERIES_TICKS   ? &ticks
         : series == SERIES_WORK  ? &work
         : series < SERIES_DEPTHS ? &loads
                                  : &depths;
}

int64_t series_scale_ns(int series) {
  static const int64_t scales_ns[POOL_SCALES + 1] = {0,        NS_PER_MS,     10 * NS_PER_MS, 100 * NS_PER_MS,
                                                     NS_PER_S, 10 * NS_PER_S, 100 * NS_PER_S};
  return scales_ns[series % 10];
}

void tick_to_row(const struct tick *tick, int64_t *row) {
  row[ROW_START] = tick->start_ns;
  row[ROW_END] = tick_end_ns(tick);
  memcpy(row + TICK_SEGMENTS, tick->segment_ns, sizeof tick->segment_ns);
  row[TICK_LAG] = tick->lag_ns;
  row[TICK_ITERATIONS] = tick->iterations;
  for (int depth = 0; depth < DEPTH_COUNT; depth++) row[TICK_DEPTHS + depth] = tick->depth[depth];
}

void tick_from_row(const int64_t *row, struct tick *tick) {
  tick->start_ns = sane_time(row[ROW_START]);
  for (int segment = 0; segment < SEGMENT_COUNT; segment++)
    tick->segment_ns[segment] = sane_time(row[TICK_SEGMENTS + segment]);
  tick->lag_ns = sane_time(row[TICK_LAG]);
  tick->iterations = (int32_t)row[TICK_ITERATIONS];
  for (int depth = 0; depth < DEPTH_COUNT; depth++) tick->depth[depth] = (int32_t)row[TICK_DEPTHS + depth];
}

// A step that was not seen takes the time of the one before it, and its flag stays clear.
void work_to_row(const struct work *work, int64_t *row) {
  int64_t steps[] = {work->queued_ns, work->started_ns, work->finished_ns, work->called_back_ns};
  int64_t flags = (work->cancelled ? WORK_WAS_CANCELLED : 0) | (work->detail ? WORK_HAS_DETAIL : 0);
  int64_t time_ns = 0;
  for (int step = 3; step >= 0; step--)
    if (steps[step] >= 0) time_ns = steps[step];
  for (int step = 0; step < 4; step++) {
    if (steps[step] >= 0) flags |= WORK_WAS_QUEUED << step;
    steps[step] = time_ns = MAX(time_ns, steps[step]);
  }
  row[ROW_START] = steps[0];
  row[WORK_WAIT] = steps[1] - steps[0];
  row[WORK_RUN] = steps[2] - steps[1];
  row[ROW_END] = steps[3];
  row[WORK_ID] = work->id;
  row[WORK_LOOP] = work->loop;
  row[WORK_WORKER] = work->worker;
  row[WORK_FLAGS] = flags;
}

void work_from_row(const int64_t *row, struct work *work) {
  int64_t flags = row[WORK_FLAGS], started_ns = row[ROW_START] + row[WORK_WAIT];
  work->id = row[WORK_ID];
  work->loop = row[WORK_LOOP];
  work->worker = (int32_t)CLAMP(row[WORK_WORKER], 0, MOST_WORKERS);
  work->queued_ns = flags & WORK_WAS_QUEUED ? sane_time(row[ROW_START]) : UNMEASURED;
  work->started_ns = flags & WORK_WAS_STARTED ? sane_time(started_ns) : UNMEASURED;
  work->finished_ns = flags & WORK_WAS_FINISHED ? sane_time(started_ns + row[WORK_RUN]) : UNMEASURED;
  work->called_back_ns = flags & WORK_WAS_CALLED_BACK ? sane_time(row[ROW_END]) : UNMEASURED;
  work->cancelled = flags & WORK_WAS_CANCELLED;
  work->closed = true;
}

bool load_from_work_row(const int64_t *work, int64_t *load) {
  load[ROW_START] = work[ROW_START] + work[WORK_WAIT];
  load[ROW_END] = load[ROW_START] + work[WORK_RUN];
  load[LOAD_WORKER] = work[WORK_WORKER];
  load[LOAD_KIND] = work[WORK_KIND];
  load[LOAD_BUSY] = work[WORK_RUN];
  return work[WORK_FLAGS] & WORK_WAS_STARTED && work[WORK_RUN] > 0;
}
