#include "trace/format/rows.h"

#include <string.h>

#include "trace/format/schema.h"

static const uint8_t segment_columns[] = {
    [SEGMENT_STARTUP] = TICK_STARTUP,
    [SEGMENT_OUTSIDE] = TICK_OUTSIDE,
    [SEGMENT_TIMERS_FIRST] = TICK_TIMERS_FIRST,
    [SEGMENT_PENDING] = TICK_PENDING,
    [SEGMENT_IDLE] = TICK_IDLE,
    [SEGMENT_PREPARE] = TICK_PREPARE,
    [SEGMENT_POLL_SETUP] = TICK_POLL_SETUP,
    [SEGMENT_WAIT] = TICK_WAIT,
    [SEGMENT_UNPHASED] = TICK_UNPHASED,
    [SEGMENT_POLL] = TICK_POLL,
    [SEGMENT_PENDING_AGAIN] = TICK_PENDING_AGAIN,
    [SEGMENT_CHECK] = TICK_CHECK,
    [SEGMENT_CLOSING] = TICK_CLOSING,
    [SEGMENT_TIMERS_LAST] = TICK_TIMERS_LAST,
};
static const uint8_t depth_columns[] = {
    [DEPTH_READY] = TICK_DEPTHS,
    [DEPTH_WATCHED] = TICK_DEPTHS + 1,
    [DEPTH_TIMERS] = TICK_DEPTHS + 2,
    [DEPTH_HANDLES] = TICK_DEPTHS + 3,
    [DEPTH_REQUESTS] = TICK_DEPTHS + 4,
    [DEPTH_PENDING] = TICK_DEPTHS + 5,
    [DEPTH_CLOSING] = TICK_DEPTHS + 6,
    [DEPTH_WORK_QUEUED] = TICK_DEPTHS + 7,
    [DEPTH_WORK_RUNNING] = TICK_DEPTHS + 8,
    [DEPTH_WORK_FINISHED] = TICK_DEPTHS + 9,
    [DEPTH_BACKLOG] = TICK_DEPTHS + 10,
};
// A new segment, depth or vital needs a new layout, in a new format.
G_STATIC_ASSERT(SEGMENT_COUNT == TICK_LAG - TICK_STARTUP && DEPTH_COUNT == TICK_COLUMNS - TICK_DEPTHS);

int segment_column(enum segment segment) {
  return segment_columns[segment];
}

int depth_column(enum depth depth) {
  return depth_columns[depth];
}

// A block holds the position of a phase, cause or vital in one of these lists, so that the enumerations are
// free to change. A released list only ever grows, at its end.
static const uint8_t stored_phases[] = {PHASE_UNKNOWN, PHASE_TIMERS,  PHASE_PENDING, PHASE_IDLE,
                                        PHASE_PREPARE, PHASE_POLL,    PHASE_CHECK,   PHASE_CLOSING,
                                        PHASE_WAIT,    PHASE_STARTUP, PHASE_OUTSIDE};
static const uint8_t stored_causes[] = {
    CAUSE_UNKNOWN,     CAUSE_CPU,      CAUSE_JSON,          CAUSE_REGEX,         CAUSE_CRYPTO,
    CAUSE_ZLIB,        CAUSE_GC,       CAUSE_MODULE_LOAD,   CAUSE_MICROTASKS,    CAUSE_MANY_CALLBACKS,
    CAUSE_SYNC_FS,     CAUSE_SYNC_NET, CAUSE_CHILD_PROCESS, CAUSE_BLOCKED_WRITE, CAUSE_WAIT,
    CAUSE_CPU_STARVED, CAUSE_STOPPED,  CAUSE_PAGING,        CAUSE_HEAP_LIMIT};
static const uint8_t stored_vitals[] = {VITAL_RESIDENT_BYTES,
                                        VITAL_MEMORY_LIMIT_BYTES,
                                        VITAL_HEAP_BYTES,
                                        VITAL_HEAP_LIMIT_BYTES,
                                        VITAL_GC_NS,
                                        VITAL_MAJOR_FAULTS,
                                        VITAL_THROTTLED_NS,
                                        VITAL_DESCRIPTORS,
                                        VITAL_DESCRIPTOR_LIMIT,
                                        VITAL_CONNECTIONS,
                                        VITAL_UNSENT_BYTES,
                                        VITAL_TIMERS};
G_STATIC_ASSERT(sizeof stored_phases == PHASE_STATES);
G_STATIC_ASSERT(sizeof stored_causes == CAUSE_POOL_SATURATED);  // those that a sample can have
G_STATIC_ASSERT(sizeof stored_vitals == VITAL_COUNT &&
                sizeof stored_vitals == VITALS_COLUMNS - VITALS_VALUES);

static int64_t position_of(const uint8_t *list, size_t count, unsigned value) {
  const uint8_t *found = memchr(list, (int)value, count);
  return found ? found - list : 0;
}

static uint8_t value_at(const uint8_t *list, size_t count, int64_t position) {
  return list[(uint64_t)position < count ? position : 0];
}

// A tick starts where the one before it ended, ends after its segments, and mostly has for its lag the busy
// span between the two waits. `sign` is -1 to take that span away, and 1 to add it.
static void apply_busy_spans(block_cells *columns, size_t count, int64_t sign) {
  int64_t *restrict lag = columns[TICK_LAG];
  for (int column = TICK_TIMERS_FIRST; column <= TICK_TIMERS_LAST; column++) {
    if (column == TICK_WAIT) continue;
    const int64_t *restrict values = columns[column];
    size_t back = column > TICK_WAIT;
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
  for (int column = TICK_STARTUP; column <= TICK_TIMERS_LAST; column++) {
    const int64_t *values = block_stored_column(block, column);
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

static void take_differences(int64_t *values, size_t count) {
  for (size_t i = count; i-- > 1;) values[i] -= values[i - 1];
}

static void add_differences(int64_t *values, size_t count) {
  for (size_t i = 1; i < count; i++) values[i] += values[i - 1];
}

// Samples and vitals are instants: each ends where it starts.
static void predict_instants(block_cells *columns, size_t count) {
  for (size_t i = 0; i < count; i++) columns[ROW_START][i] /= SAMPLE_UNIT_NS;
  take_differences(columns[ROW_START], count);
  memset(columns[ROW_END], 0, count * sizeof(int64_t));
}

static void restore_instants(struct block *block) {
  int64_t *start = block_stored_column(block, ROW_START), *end = block_stored_column(block, ROW_END);
  add_differences(start, block->count);
  for (size_t i = 0; i < block->count; i++) end[i] = start[i] *= SAMPLE_UNIT_NS;
}

static void predict_vitals(block_cells *columns, size_t count) {
  predict_instants(columns, count);
  for (int column = VITALS_VALUES; column < VITALS_COLUMNS; column++)
    take_differences(columns[column], count);
}

static void restore_vitals(struct block *block) {
  restore_instants(block);
  for (int column = VITALS_VALUES; column < VITALS_COLUMNS; column++)
    add_differences(block_stored_column(block, column), block->count);
}

const struct layout *series_layout(int series) {
  enum { SPAN = 1 << ROW_START | 1 << ROW_END };
  static const struct layout ticks = {TICK_COLUMNS, SPAN | 1 << TICK_LAG, predict_ticks, restore_ticks};
  static const struct layout work = {WORK_COLUMNS, SPAN | 1 << WORK_ID, predict_work, restore_work};
  static const struct layout loads = {LOAD_COLUMNS, SPAN, predict_from_previous_end,
                                      restore_from_previous_end};
  static const struct layout depths = {POOL_COLUMNS, SPAN, predict_from_previous_end,
                                       restore_from_previous_end};
  static const struct layout samples = {SAMPLE_COLUMNS, SPAN, predict_instants, restore_instants};
  static const struct layout vitals = {VITALS_COLUMNS, (1 << VITALS_COLUMNS) - 1, predict_vitals,
                                       restore_vitals};
  switch (series) {
  case SERIES_TICKS:
    return &ticks;
  case SERIES_WORK:
    return &work;
  case SERIES_PROFILE:
    return &samples;
  case SERIES_VITALS:
    return &vitals;
  default:
    return series < SERIES_DEPTHS ? &loads : &depths;
  }
}

int64_t series_scale_ns(int series) {
  static const int64_t scales_ns[POOL_SCALES + 1] = {0,        NS_PER_MS,     10 * NS_PER_MS, 100 * NS_PER_MS,
                                                     NS_PER_S, 10 * NS_PER_S, 100 * NS_PER_S};
  return scales_ns[series % 10];
}

void tick_to_row(const struct tick *tick, int64_t *row) {
  row[ROW_START] = tick->start_ns;
  row[ROW_END] = tick_end_ns(tick);
  for (int segment = 0; segment < SEGMENT_COUNT; segment++)
    row[segment_columns[segment]] = tick->segment_ns[segment];
  row[TICK_LAG] = tick->lag_ns;
  row[TICK_ITERATIONS] = tick->iterations;
  for (int depth = 0; depth < DEPTH_COUNT; depth++) row[depth_columns[depth]] = tick->depth[depth];
}

void tick_from_row(const int64_t *row, struct tick *tick) {
  tick->start_ns = sane_time(row[ROW_START]);
  for (int segment = 0; segment < SEGMENT_COUNT; segment++)
    tick->segment_ns[segment] = sane_time(row[segment_columns[segment]]);
  tick->lag_ns = sane_time(row[TICK_LAG]);
  tick->iterations = (int32_t)row[TICK_ITERATIONS];
  for (int depth = 0; depth < DEPTH_COUNT; depth++) tick->depth[depth] = (int32_t)row[depth_columns[depth]];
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

static void instant_to_row(int64_t time_ns, int64_t *row) {
  row[ROW_START] = row[ROW_END] = sane_time(time_ns) / SAMPLE_UNIT_NS * SAMPLE_UNIT_NS;
}

void sample_to_row(const struct profile_sample *sample, int64_t *row) {
  instant_to_row(sample->time_ns, row);
  row[SAMPLE_WEIGHT] = (sane_time(sample->weight_ns) + SAMPLE_UNIT_NS / 2) / SAMPLE_UNIT_NS;
  row[SAMPLE_STACK] = sample->stack;
  row[SAMPLE_REQUEST] = sample->request;
  row[SAMPLE_PHASE] = position_of(stored_phases, sizeof stored_phases, sample->phase);
  row[SAMPLE_CAUSE] = position_of(stored_causes, sizeof stored_causes, sample->cause);
}

void sample_from_row(const int64_t *row, struct profile_sample *sample) {
  *sample =
      (struct profile_sample){.time_ns = sane_time(row[ROW_START]),
                              .weight_ns = sane_time(row[SAMPLE_WEIGHT] * SAMPLE_UNIT_NS),
                              .stack = MAX(row[SAMPLE_STACK], 0),
                              .request = MAX(row[SAMPLE_REQUEST], 0),
                              .phase = value_at(stored_phases, sizeof stored_phases, row[SAMPLE_PHASE]),
                              .cause = value_at(stored_causes, sizeof stored_causes, row[SAMPLE_CAUSE])};
}

void vitals_to_row(const struct vitals *vitals, int64_t *row) {
  instant_to_row(vitals->time_ns, row);
  for (size_t i = 0; i < sizeof stored_vitals; i++) row[VITALS_VALUES + i] = vitals->value[stored_vitals[i]];
}

void vitals_from_row(const int64_t *row, struct vitals *vitals) {
  vitals->time_ns = sane_time(row[ROW_START]);
  for (size_t i = 0; i < sizeof stored_vitals; i++)
    vitals->value[stored_vitals[i]] = CLAMP(row[VITALS_VALUES + i], UNMEASURED, LATEST_NS);
}
