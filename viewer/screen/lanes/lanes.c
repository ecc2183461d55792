#include "viewer/screen/lanes/lanes.h"

#include "viewer/screen/lanes/plot.h"
#include "viewer/wording.h"

enum { MOST_ANNOTATIONS = 4000, EARLY_ANNOTATIONS = 256, MOST_NAMES = 64, COLUMNS_PER_TICK = 2 };

static const struct {
  plot_function *plot;
  const char *label;
  int style;
} kinds[LANE_KINDS] = {
    [LANE_STALLS] = {plot_stalls, "stalls", COLOUR_PLAIN},
    [LANE_TRACING] = {plot_tracing, "tracing", COLOUR_PLAIN},
    [LANE_LAG] = {plot_lag, "lag", COLOUR_PLAIN},
    [LANE_BUSY] = {plot_busy, "busy", COLOUR_PLAIN},
    [LANE_PHASE] = {plot_phase, NULL, COLOUR_PLAIN},
    [LANE_TICKS] = {plot_ticks, "ticks", COLOUR_DEPTH},
    [LANE_DEPTH] = {plot_depth, NULL, COLOUR_DEPTH},
    [LANE_WORKER] = {plot_worker, NULL, COLOUR_WORK},
    [LANE_POOL] = {plot_pool, NULL, COLOUR_DEPTH},
    [LANE_SPAN] = {plot_span, NULL, COLOUR_GOOD},
    [LANE_COUNTER] = {plot_counter, NULL, COLOUR_GOOD},
    [LANE_VITAL] = {plot_vital, NULL, COLOUR_DEPTH},
};

// All of Node's timers are one libuv timer, so that lane says whose they are.
static const char *const depth_labels[DEPTH_COUNT] = {
    [DEPTH_READY] = "ready fds",        [DEPTH_WATCHED] = "polled fds", [DEPTH_TIMERS] = "uv timers",
    [DEPTH_HANDLES] = "handles",        [DEPTH_REQUESTS] = "requests",  [DEPTH_PENDING] = "pending cb",
    [DEPTH_CLOSING] = "to close",       [DEPTH_WORK_QUEUED] = "queued", [DEPTH_WORK_RUNNING] = "running",
    [DEPTH_WORK_FINISHED] = "finished", [DEPTH_BACKLOG] = "to accept",
};

static char *label_of(const struct lanes *lanes, struct lane lane) {
  switch (lane.kind) {
  case LANE_PHASE:
    return g_strconcat(" ",
                       lane.index == PHASE_UNKNOWN
                           ? "unphased"
                           : wording_phase(lanes->loop->process, (enum phase)lane.index),
                       NULL);
  case LANE_DEPTH:
  case LANE_POOL:
    return g_strdup(depth_labels[lane.index]);
  case LANE_WORKER:
    return g_strdup_printf("worker %d", lane.index);
  case LANE_VITAL:
    return g_strdup(vital_lane_label((enum vital)lane.index));
  case LANE_SPAN:
  case LANE_COUNTER:
    return g_strdup(lanes->names->pdata[lane.index]);
  default:
    return g_strdup(kinds[lane.kind].label);
  }
}

static void add(struct lanes *lanes, enum lane_kind kind, int index) {
  struct lane lane = {kind, index};
  g_array_append_val(lanes->list, lane);
}

static void add_depth(struct lanes *lanes, enum depth depth) {
  bool measured = lanes->loop->depth[depth] != UNMEASURED;
  for (size_t i = 0; i < lanes->grid.count; i++) measured |= lanes->columns[i].max_depth[depth] != UNMEASURED;
  if (measured) add(lanes, LANE_DEPTH, (int)depth);
}

static void add_phases(struct lanes *lanes) {
  const struct loop_totals *totals = &lanes->loop->totals;
  if (totals->busy_ns == totals->state_ns[PHASE_UNKNOWN]) return;
  for (int phase = 0; phase < PHASE_COUNT; phase++) add(lanes, LANE_PHASE, phase);
  if (totals->state_ns[PHASE_UNKNOWN]) add(lanes, LANE_PHASE, PHASE_UNKNOWN);
}

static void add_annotations(struct lanes *lanes, const GArray *annotations) {
  for (guint i = 0; i < annotations->len && lanes->names->len < MOST_NAMES; i++) {
    const struct annotation *annotation = &g_array_index(annotations, struct annotation, i);
    if (!annotation->name ||
        g_ptr_array_find_with_equal_func(lanes->names, annotation->name, g_str_equal, NULL))
      continue;
    add(lanes, annotation->counter ? LANE_COUNTER : LANE_SPAN, (int)lanes->names->len);
    g_ptr_array_add(lanes->names, (void *)annotation->name);
  }
}

static void add_pool(struct lanes *lanes) {
  if (!lanes->pool) return;
  add(lanes, LANE_POOL, DEPTH_WORK_QUEUED);
  for (int worker = 1; worker <= lanes->pool->workers; worker++) add(lanes, LANE_WORKER, worker);
}

// A total that has never grown would be an empty lane.
static void add_vital(struct lanes *lanes, enum vital vital) {
  int64_t most = lanes->latest_vitals.value[vital];
  for (size_t i = 0; i < lanes->grid.count; i++) most = MAX(most, lanes->vitals[i].value[vital]);
  if (most >= (vital_is_total(vital) ? 1 : 0)) add(lanes, LANE_VITAL, (int)vital);
}

// What a short screen must show comes first.
static void list_lanes(struct lanes *lanes) {
  add(lanes, LANE_STALLS, 0);
  if (lanes->stretches->len) add(lanes, LANE_TRACING, 0);
  add(lanes, LANE_LAG, 0);
  add(lanes, LANE_BUSY, 0);
  add_phases(lanes);
  add_depth(lanes, DEPTH_READY);
  add_pool(lanes);
  for (enum vital vital = 0; vital < VITAL_COUNT; vital++)
    if (vital_lane_label(vital)) add_vital(lanes, vital);
  // The names that came first keep their lanes while they are out of view.
  g_autoptr(GArray) early =
      trace_annotations(lanes->trace, lanes->loop->loop.process, ALL_TIME, EARLY_ANNOTATIONS);
  add_annotations(lanes, early);
  add_annotations(lanes, lanes->annotations);
  if (lanes->pool) add(lanes, LANE_POOL, DEPTH_WORK_FINISHED);
  add_depth(lanes, DEPTH_BACKLOG);
  add(lanes, LANE_TICKS, 0);
  for (enum depth depth = DEPTH_WATCHED; depth <= DEPTH_CLOSING; depth++) add_depth(lanes, depth);
  const int64_t *state_ns = lanes->loop->totals.state_ns;
  if (state_ns[PHASE_STARTUP] || state_ns[PHASE_OUTSIDE]) add(lanes, LANE_PHASE, PHASE_OUTSIDE);
}

static void read_sight(struct lanes *lanes) {
  static const enum sight sights[] = {
      [STRETCH_LOST] = SIGHT_LOST, [STRETCH_SAMPLED] = SIGHT_SAMPLED, [STRETCH_WATCHED] = SIGHT_WATCHED};
  lanes->sight = g_new0(enum sight, lanes->grid.count);
  lanes->stretches = trace_stretches(lanes->trace, grid_range(lanes->grid));
  for (guint i = lanes->stretches->len; i-- > 0;) {
    const struct stretch *stretch = &g_array_index(lanes->stretches, struct stretch, i);
    if (stretch->process && stretch->process != lanes->loop->loop.process) {
      g_array_remove_index_fast(lanes->stretches, i);
      continue;
    }
    struct columns columns = plot_touched(lanes->grid, (struct range){stretch->start_ns, stretch->end_ns});
    enum sight sight = sights[stretch->kind];
    for (int column = columns.first; column < columns.end; column++)
      lanes->sight[column] = MAX(lanes->sight[column], sight);
  }
}

static void read_ticks(struct lanes *lanes) {
  int64_t count = 0;
  for (size_t i = 0; i < lanes->grid.count; i++) count += lanes->columns[i].ticks;
  if (count * COLUMNS_PER_TICK > (int64_t)lanes->grid.count)
    lanes->ticks = g_array_new(FALSE, FALSE, sizeof(struct tick));
  else
    lanes->ticks =
        trace_ticks(lanes->trace, lanes->loop->loop.id, grid_range(lanes->grid), 2 * lanes->grid.count);
}

struct lanes *lanes_new(struct trace *trace, int64_t loop, struct grid grid, int64_t cursor_ns) {
  const struct loop_status *status = trace_loop(trace, loop);
  if (!status) return NULL;
  int cursor = cursor_ns == NO_CURSOR ? NO_CURSOR : grid_column(grid, cursor_ns);
  struct lanes *lanes = g_new(struct lanes, 1);
  *lanes = (struct lanes){
      .trace = trace,
      .loop = status,
      .pool = trace_pool(trace, status->loop.process),
      .grid = grid,
      .cursor = cursor < (int)grid.count ? cursor : NO_CURSOR,
      .list = g_array_new(FALSE, FALSE, sizeof(struct lane)),
      .columns = g_new0(struct loop_column, grid.count),
      .pool_columns = g_new0(struct pool_column, grid.count),
      .vitals = g_new0(struct vitals, grid.count),
      .stalled = g_new0(bool, grid.count),
      .annotations = trace_annotations(trace, status->loop.process, grid_range(grid), MOST_ANNOTATIONS),
      .names = g_ptr_array_new(),
  };
  lanes->annotations_cut = lanes->annotations->len == MOST_ANNOTATIONS;
  trace_loop_columns(trace, loop, grid, lanes->columns);
  trace_stall_columns(trace, loop, grid, lanes->stalled);
  if (lanes->pool) trace_pool_columns(trace, lanes->pool->process, grid, lanes->pool_columns);
  trace_vital_columns(trace, status->loop.process, grid, lanes->vitals);
  trace_latest_vitals(trace, status->loop.process, &lanes->latest_vitals);
  read_sight(lanes);
  read_ticks(lanes);
  list_lanes(lanes);
  return lanes;
}

void lanes_free(struct lanes *lanes) {
  if (!lanes) return;
  g_array_unref(lanes->list);
  g_array_unref(lanes->ticks);
  g_array_unref(lanes->stretches);
  g_array_unref(lanes->annotations);
  g_ptr_array_unref(lanes->names);
  g_free(lanes->columns);
  g_free(lanes->pool_columns);
  g_free(lanes->vitals);
  g_free(lanes->stalled);
  g_free(lanes->sight);
  g_free(lanes);
}

struct rect lanes_plot(struct rect area) {
  return (struct rect){area.x + LANE_LABEL_WIDTH, area.y,
                       MAX(area.width - LANE_LABEL_WIDTH - LANE_FIGURE_WIDTH, 1), area.height};
}

static bool plot_fits(const struct plot *plot) {
  struct rect area = plot->area, bounds = canvas_bounds(plot->canvas);
  return area.height > 0 && rect_contains(bounds, area.x, area.y) &&
         rect_contains(bounds, area.x + area.width - 1, area.y + area.height - 1);
}

// The cursor takes the colour from what it crosses, but for a stall, and hides nothing.
static void draw_cursor(const struct plot *plot, bool selected) {
  if (plot->lanes->cursor == NO_CURSOR) return;
  for (int row = 0; row < plot->area.height; row++) {
    struct rect at = {plot->area.x + plot->lanes->cursor, plot->area.y + row, 1, 1};
    struct cell *cell = &plot->canvas->cells[at.y * plot->canvas->width + at.x];
    if (cell->character == ' ' && !(cell->style & STYLE_REVERSE))
      canvas_fill(plot->canvas, at, selected ? STYLE_BOLD : COLOUR_PLAIN, selected ? "┃" : "│");
    else if ((cell->style & STYLE_COLOUR) != COLOUR_STALL)
      cell->style &= ~STYLE_COLOUR;
  }
}

void lanes_draw(const struct lanes *lanes, struct lane lane, bool selected, struct canvas *canvas,
                struct rect area) {
  struct plot plot = {lanes, canvas, lanes_plot(area)};
  plot.area.width = (int)lanes->grid.count;
  if (!plot_fits(&plot)) return;
  struct figure figure = kinds[lane.kind].plot(&plot, lane.index);
  draw_cursor(&plot, selected);
  int style = lane.kind == LANE_PHASE ? COLOUR_PHASE(lane.index) : kinds[lane.kind].style;
  if (selected) style |= STYLE_BOLD;
  g_autofree char *label = label_of(lanes, lane);
  struct pen pen = canvas_pen(canvas, area, area.height - 1);
  pen_text(&pen, style, selected ? "▸" : " ");
  pen_field(&pen, style, LANE_LABEL_WIDTH - 2, label);
  pen.x = plot.area.x + plot.area.width;
  pen_field(&pen, style, -(LANE_FIGURE_WIDTH - 1), figure.text);
}
