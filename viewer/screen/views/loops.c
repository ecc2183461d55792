// Every loop in one table, each with a sparkline, so that the sick one stands out.
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"

enum { BY_LAG = 6, SHORT_SPARKLINE = 14, LONGEST_SPARKLINE = 100, WIDE = 120 };
#define RECENT_NS (30 * NS_PER_S)

static const struct table_column columns[] = {
    {"PID", true, 0},    {"TID", true, 104},    {"LOOP", false, 0},      {"COMMAND", false, 0},
    {"BUSY", true, 0},   {"TICKS/S", true, 76}, {"LAG P99", true, 0},    {"LAG MAX", true, 90},
    {"STALLS", true, 0}, {"NOW", false, 60},    {"RUNTIME", false, 116}, {0},
};

static void *open_loops(void) {
  return table_new(columns, BY_LAG);
}

static void close_loops(void *table) {
  table_free(table);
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
  table_add_text(table, status->process->command);
  table_add_number(table, totals->utilization, format_percent(totals->utilization).text);
  table_add_number(table, (double)rate, format_count(rate).text);
  describe_duration_cell(table, totals->lag_ns.p99);
  describe_duration_cell(table, totals->lag_ns.max);
  table_add_number(table, (double)stalls, format_count(stalls).text);
  table_add_text(table, state_of(viewer, status));
  table_add_text(table, status->process->runtime);
}

static void load(void *table, struct viewer *viewer) {
  size_t count;
  const struct loop_status *loops = trace_loops(viewer->trace, &count);
  table_clear(table);
  for (size_t i = 0; i < count; i++) add_loop(table, viewer, &loops[i]);
}

static void draw_sparkline(const struct viewer *viewer, int64_t loop, struct grid grid, struct pen pen) {
  struct loop_column spark[LONGEST_SPARKLINE];
  bool stalled[LONGEST_SPARKLINE] = {false};
  trace_loop_columns(viewer->trace, loop, grid, spark);
  trace_stall_columns(viewer->trace, loop, grid, stalled);
  for (size_t i = 0; i < grid.count; i++) {
    double busy_ns = 0, observed_ns = (double)(grid.width_ns - spark[i].unobserved_ns);
    for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) busy_ns += (double)spark[i].state_ns[phase];
    if (stalled[i])
      pen_text(&pen, COLOUR_STALL | STYLE_REVERSE | STYLE_BOLD, "!");
    else
      pen_text(&pen, COLOUR_DEPTH, canvas_bar(observed_ns > 0 ? busy_ns / observed_ns : 0));
  }
}

static void draw(void *table, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  int width = area.width < WIDE ? SHORT_SPARKLINE : MIN(area.width / 4, LONGEST_SPARKLINE);
  struct rect sparks = {area.x + area.width - width - 1, area.y, width, area.height};
  table_draw(table, canvas, (struct rect){area.x, area.y, area.width - width - 2, area.height});
  struct range range = viewer->window.extent;
  bool recent = trace_growing(viewer->trace);
  struct grid grid = grid_around(recent ? (struct range){0, RECENT_NS} : range, (size_t)width);
  if (recent) grid.from_ns = MAX(range.to_ns / grid.width_ns + 1 - width, 0) * grid.width_ns;
  struct pen title = canvas_pen(canvas, sparks, 0);
  pen_format(&title, COLOUR_FAINT | STYLE_BOLD, "BUSY, %s", format_duration(grid.width_ns * width).text);
  for (int row = 1; row < area.height; row++) {
    int64_t loop = table_row_at(table, area.y + row);
    if (loop) draw_sparkline(viewer, loop, grid, canvas_pen(canvas, sparks, row));
  }
}

static bool act(void *table, struct viewer *viewer, int action) {
  if (action != ACTION_OPEN) return viewer_act_on_table(table, action);
  if (table_selected(table)) viewer_choose_loop(viewer, table_selected(table));
  viewer_switch(viewer, VIEW_TIMELINE);
  return true;
}

static void on_mouse(void *table, struct viewer *viewer, struct mouse mouse) {
  if (table_mouse(table, mouse)) act(table, viewer, ACTION_OPEN);
}

static bool search(void *table, G_GNUC_UNUSED struct viewer *viewer, const char *text, int step) {
  return table_search(table, text, step);
}

const struct view loops_view = {"Loops", open_loops, close_loops, load, draw, act, on_mouse, search};
