// Every loop in one table, each with a sparkline, so that the sick one stands out.
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"

enum { BY_LAG = 6, SHORT_SPARKLINE = 14, LONGEST_SPARKLINE = 100, WIDE = 120 };
#define RECENT_NS (30 * NS_PER_S)

static const struct table_column columns[] = {
    {"PID", true, 0},
    {"TID", true, 104},
    {"LOOP", false, 0},
    {"PROCESS", false, 0},
    {"BUSY", true, 0},
    {"TICKS/S", true, 76},
    {"LAG P99", true, 0},
    {"LAG MAX", true, 90},
    {"STALLS", true, 0},
    {"NOW", false, 60},
    {"RUNTIME", false, 116},
    {"COMMAND", false, 140},
    {0},
};

struct sparkline {
  double busy[LONGEST_SPARKLINE];
  bool stalled[LONGEST_SPARKLINE];
};

struct loops {
  struct table *table;
  struct grid grid;
  GHashTable *sparklines;  // by the loop's id; each is read when its row first comes into view
};

static void *open_loops(void) {
  struct loops *loops = g_new0(struct loops, 1);
  loops->table = table_new(columns, BY_LAG);
  loops->sparklines = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
  return loops;
}

static void close_loops(void *state) {
  struct loops *loops = state;
  table_free(loops->table);
  g_hash_table_unref(loops->sparklines);
  g_free(loops);
}

static void add_id(struct table *table, int32_t id) {
  g_autofree char *text = g_strdup_printf("%d", id);
  table_add_number(table, -(double)id, text);
}

static const char *state_of(const struct viewer *viewer, const struct loop_status *status) {
  if (status->loop.end_ns != UNMEASURED) return "ended";
  if (!status->open) return "";
  if (status->now <= PHASE_UNKNOWN && status->now_lag_ns >= trace_recording(viewer->trace)->threshold_ns)
    return "STALLED";
  return status->now <= PHASE_UNKNOWN ? "busy" : phase_name(status->now);
}

static void add_loop(struct table *table, const struct viewer *viewer, const struct loop_status *status) {
  const struct loop_totals *totals = &status->totals;
  int64_t stalls = trace_stall_count(viewer->trace, status->loop.id);
  int64_t rate = describe_rate(totals->ticks, (double)totals->busy_ns + (double)totals->state_ns[PHASE_WAIT]);
  table_add_row(table, status->loop.id, stalls ? COLOUR_STALL : COLOUR_PLAIN);
  add_id(table, status->process->pid);
  add_id(table, status->loop.tid);
  table_add_text(table, status->loop.name);
  table_add_text(table, status->process->name ? status->process->name : status->process->command);
  table_add_number(table, totals->utilization, format_percent(totals->utilization).text);
  describe_count_cell(table, rate);
  describe_duration_cell(table, totals->lag_ns.p99);
  describe_duration_cell(table, totals->lag_ns.max);
  describe_count_cell(table, stalls);
  table_add_text(table, state_of(viewer, status));
  table_add_text(table, status->process->runtime);
  table_add_text(table, status->process->command);
}

static void load(void *state, struct viewer *viewer) {
  struct loops *loops = state;
  size_t count;
  const struct loop_status *statuses = trace_loops(viewer->trace, &count);
  table_clear(loops->table);
  for (size_t i = 0; i < count; i++) add_loop(loops->table, viewer, &statuses[i]);
  loops->grid.count = 0;
}

// The last half minute of a trace that is growing, and otherwise all of it.
static struct grid choose_grid(const struct viewer *viewer, int width) {
  struct range extent = viewer->window.extent;
  if (!trace_growing(viewer->trace)) return grid_around(extent, (size_t)width);
  struct grid grid = grid_around((struct range){0, RECENT_NS}, (size_t)width);
  grid.from_ns = MAX(extent.to_ns / grid.width_ns + 1 - width, 0) * grid.width_ns;
  return grid;
}

static const struct sparkline *sparkline_of(struct loops *loops, struct trace *trace, int64_t loop) {
  struct sparkline *sparkline = g_hash_table_lookup(loops->sparklines, &loop);
  if (sparkline) return sparkline;
  sparkline = g_new0(struct sparkline, 1);
  g_hash_table_insert(loops->sparklines, g_memdup2(&loop, sizeof loop), sparkline);
  struct loop_column times[LONGEST_SPARKLINE];
  trace_loop_columns(trace, loop, loops->grid, times);
  trace_stall_columns(trace, loop, loops->grid, sparkline->stalled);
  for (size_t i = 0; i < loops->grid.count; i++) {
    double observed_ns = (double)(loops->grid.width_ns - times[i].unobserved_ns);
    for (int phase = 0; phase <= PHASE_UNKNOWN && observed_ns > 0; phase++)
      sparkline->busy[i] += (double)times[i].state_ns[phase] / observed_ns;
  }
  return sparkline;
}

static void draw_sparkline(const struct sparkline *sparkline, struct pen pen) {
  for (int i = 0; pen_room(&pen); i++) {
    if (sparkline->stalled[i])
      pen_text(&pen, COLOUR_STALL | STYLE_REVERSE | STYLE_BOLD, "!");
    else
      pen_text(&pen, COLOUR_DEPTH, canvas_bar(sparkline->busy[i] * 7 / 8));
  }
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct loops *loops = state;
  int width = area.width < WIDE ? SHORT_SPARKLINE : MIN(area.width / 4, LONGEST_SPARKLINE);
  if ((int)loops->grid.count != width) {
    loops->grid = choose_grid(viewer, width);
    g_hash_table_remove_all(loops->sparklines);
  }
  table_draw(loops->table, canvas, (struct rect){area.x, area.y, area.width - width - 2, area.height});
  struct rect sparks = {area.x + area.width - width - 1, area.y, width, area.height};
  struct pen title = canvas_pen(canvas, sparks, 0);
  pen_format(&title, COLOUR_FAINT | STYLE_BOLD, "BUSY, %s",
             format_duration(loops->grid.width_ns * width).text);
  for (int row = 1; row < area.height; row++) {
    int64_t loop = table_row_at(loops->table, area.y + row);
    if (loop) draw_sparkline(sparkline_of(loops, viewer->trace, loop), canvas_pen(canvas, sparks, row));
  }
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct table *table = ((struct loops *)state)->table;
  if (action != ACTION_OPEN) return viewer_act_on_table(table, action);
  if (table_selected(table)) viewer_choose_loop(viewer, table_selected(table));
  viewer_switch(viewer, VIEW_TIMELINE);
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  if (table_mouse(((struct loops *)state)->table, mouse)) act(state, viewer, ACTION_OPEN);
}

static bool search(void *state, G_GNUC_UNUSED struct viewer *viewer, const char *text, int step) {
  return table_search(((struct loops *)state)->table, text, step);
}

const struct view loops_view = {"Loops", open_loops, close_loops, load, draw, act, on_mouse, search};
