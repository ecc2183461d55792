#include "classroom/playback/timeline.h"

enum { MAX_THREAD_LANES = 4 };

int64_t timeline_length_ns(const struct playback *playback) {
  const struct step *last = playback_step(playback, playback->count > 1 ? playback->count - 2 : 0);
  return MAX(last->end_ns - playback_step(playback, 0)->start_ns, 0);
}

static struct timeline_lane loop_lane(const struct playback *playback, int64_t loop, struct grid grid) {
  struct loop_column columns[TIMELINE_COLUMNS];
  trace_loop_columns(playback->trace, loop, grid, columns);
  struct timeline_lane lane = {.name = "loop"};
  for (int i = 0; i < TIMELINE_COLUMNS; i++) {
    int64_t busy_ns = 0;
    for (enum phase phase = 0; phase < PHASE_STATES; phase++) {
      if (phase == PHASE_WAIT) continue;
      busy_ns += columns[i].state_ns[phase];
      if (columns[i].state_ns[phase] > columns[i].state_ns[lane.phase[i]]) lane.phase[i] = phase;
    }
    bool seen = busy_ns || columns[i].state_ns[PHASE_WAIT];
    lane.busy[i] = seen ? (double)busy_ns / (double)grid.width_ns : UNMEASURED;
  }
  return lane;
}

// Node has threads of its own with loops that only ever sleep: those are left out.
static void add_thread_lanes(GArray *lanes, const struct playback *playback, struct grid grid) {
  size_t count;
  const struct loop_status *loops = trace_loops(playback->trace, &count);
  for (size_t i = 0; i < count && lanes->len <= MAX_THREAD_LANES; i++) {
    if (&loops[i] == playback->loop || loops[i].process != playback->loop->process) continue;
    struct timeline_lane lane = loop_lane(playback, loops[i].loop.id, grid);
    double busy = 0;
    for (int column = 0; column < TIMELINE_COLUMNS; column++) busy += MAX(lane.busy[column], 0);
    g_snprintf(lane.name, sizeof lane.name, "Worker %u", lanes->len);
    if (busy >= 0.5) g_array_append_val(lanes, lane);
  }
}

// Without these marks, one piece of work after another would look like one.
static void mark_beginnings(struct timeline_lane *lane, const GArray *works, int worker, struct grid grid) {
  for (guint i = 0; i < works->len; i++) {
    const struct work *work = &g_array_index(works, struct work, i);
    int64_t column = (work->started_ns - grid.from_ns) / grid.width_ns;
    bool is_long = work->finished_ns - work->started_ns > 2 * grid.width_ns;
    if (work->worker == worker && is_long && column >= 0 && column < TIMELINE_COLUMNS)
      lane->begins[column] = true;
  }
}

static void add_pool_lanes(GArray *lanes, const struct playback *playback, struct grid grid) {
  for (int worker = 1; worker <= playback->workers; worker++) {
    struct worker_column columns[TIMELINE_COLUMNS];
    trace_worker_columns(playback->trace, playback->loop->process->id, grid, worker, 1, columns);
    struct timeline_lane lane = {.pool = true};
    g_snprintf(lane.name, sizeof lane.name, "pool %d", worker);
    mark_beginnings(&lane, playback->work, worker, grid);
    for (int i = 0; i < TIMELINE_COLUMNS; i++) {
      bool over = g_array_index(lanes, struct timeline_lane, 0).busy[i] == UNMEASURED;
      lane.busy[i] = over ? UNMEASURED : (double)columns[i].busy_ns / (double)grid.width_ns;
    }
    g_array_append_val(lanes, lane);
  }
}

GArray *timeline_lanes(const struct playback *playback, int64_t span_ns) {
  GArray *lanes = g_array_new(false, false, sizeof(struct timeline_lane));
  if (!playback->loop) return lanes;
  struct grid grid = {playback_step(playback, 0)->start_ns, span_ns / TIMELINE_COLUMNS + 1, TIMELINE_COLUMNS};
  struct timeline_lane lane = loop_lane(playback, playback->loop->loop.id, grid);
  g_array_append_val(lanes, lane);
  add_thread_lanes(lanes, playback, grid);
  add_pool_lanes(lanes, playback, grid);
  return lanes;
}
