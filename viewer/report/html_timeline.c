// A loop's lanes as SVG: lag, time by phase, and its pool's queue.
#include "viewer/report/html.h"
#include "viewer/text.h"

enum {
  COLUMNS = 320,
  COLUMN_WIDTH = 3,
  LEFT = 60,
  RIGHT = LEFT + COLUMNS * COLUMN_WIDTH,
  WIDTH = RIGHT + 70
};
enum { LANE_HEIGHT = 44, LANE_PITCH = 52, AXIS_HEIGHT = 16, AXIS_LABELS = 6 };

// Waiting is left blank.
static const char *const colours[PHASE_STATES] = {
    [PHASE_TIMERS] = "#e0a800",  [PHASE_PENDING] = "#a371f7", [PHASE_IDLE] = "#8d6e63",
    [PHASE_PREPARE] = "#1fb5c4", [PHASE_POLL] = "#2da44e",    [PHASE_CHECK] = "#3b82f6",
    [PHASE_CLOSING] = "#db61a2", [PHASE_UNKNOWN] = "#7d8590", [PHASE_STARTUP] = "#b4c3d8",
    [PHASE_OUTSIDE] = "#cfc3a8"};

static void append_key_entry(GString *page, const char *colour, const char *name) {
  g_string_append_printf(page, "<span><i style='background:%s'></i>%s</span> ", colour, name);
}

void html_append_key(GString *page) {
  g_string_append(page, "<p class='key faint'>");
  append_key_entry(page, "var(--stall)", "stall");
  for (int state = 0; state < PHASE_STATES; state++)
    if (colours[state])
      append_key_entry(page, colours[state],
                       state == PHASE_UNKNOWN ? "busy, phase not measured" : phase_name(state));
  g_string_append(page, "</p>");
}

static void append_lane(GString *page, int lane, const char *name, const char *scale) {
  int top = lane * LANE_PITCH;
  g_string_append_printf(page,
                         "\n<rect x='%d' y='%d' width='%d' height='%d' fill='var(--card)'/>"
                         "<text y='%d'>%s</text><text x='%d' y='%d'>%s</text>",
                         LEFT, top, RIGHT - LEFT, LANE_HEIGHT, top + LANE_HEIGHT / 2 + 4, name, RIGHT + 6,
                         top + 10, scale);
}

// `below` and `share` are fractions of the lane's height.
static void append_bar(GString *page, int lane, int column, double below, double share, const char *colour) {
  if (share * LANE_HEIGHT < 0.05) return;
  g_string_append_printf(page, "<rect x='%d' y='%.1f' width='%d' height='%.1f' fill='%s'/>",
                         LEFT + column * COLUMN_WIDTH, lane * LANE_PITCH + LANE_HEIGHT * (1 - below - share),
                         COLUMN_WIDTH, share * LANE_HEIGHT, colour);
}

static void append_loop_lanes(GString *page, const struct overview *overview, int64_t loop,
                              struct grid grid) {
  g_autofree struct loop_column *columns = g_new(struct loop_column, COLUMNS);
  bool stalled[COLUMNS];
  trace_loop_columns(overview->trace, loop, grid, columns);
  trace_stall_columns(overview->trace, loop, grid, stalled);
  int64_t top_ns = MAX(overview->recording->threshold_ns, 1);
  for (int i = 0; i < COLUMNS; i++) top_ns = MAX(top_ns, columns[i].max_lag_ns);
  append_lane(page, 0, "lag", format_duration(top_ns).text);
  append_lane(page, 1, "busy", "100%");
  for (int i = 0; i < COLUMNS; i++) {
    double below = 0, lag = (double)columns[i].max_lag_ns / (double)top_ns;
    bool unseen = columns[i].unobserved_ns > grid.width_ns / 2;
    g_string_append_printf(page, "\n<g><title>%s: %s%s</title>",
                           format_clock(overview->recording, grid.from_ns + i * grid.width_ns, 3).text,
                           unseen ? "not observed" : "lag up to ",
                           unseen ? "" : format_duration(columns[i].max_lag_ns).text);
    if (unseen) append_bar(page, 1, i, 0, 1, "var(--paper)");
    append_bar(page, 0, i, 0, stalled[i] ? MAX(lag, 0.1) : lag, stalled[i] ? "var(--stall)" : "var(--faint)");
    for (int state = 0; state < PHASE_STATES; state++) {
      double share = colours[state] ? (double)columns[i].state_ns[state] / (double)grid.width_ns : 0;
      append_bar(page, 1, i, below, share, colours[state]);
      below += share;
    }
    g_string_append(page, "</g>");
  }
}

static void append_pool_lane(GString *page, struct trace *trace, int64_t process, struct grid grid) {
  struct pool_column columns[COLUMNS];
  trace_pool_columns(trace, process, grid, columns);
  int32_t most = 1;
  for (int i = 0; i < COLUMNS; i++) most = MAX(most, columns[i].queued);
  append_lane(page, 2, "queued", format_count(most).text);
  for (int i = 0; i < COLUMNS; i++)
    append_bar(page, 2, i, 0, (double)columns[i].queued / most, "var(--faint)");
}

void html_append_timeline(GString *page, const struct overview *overview, const struct loop *loop,
                          bool with_pool) {
  int64_t from_ns = MAX(overview->span.from_ns, trace_reach_ns(overview->trace));
  struct grid grid = {from_ns, MAX(overview->span.to_ns - from_ns, 0) / COLUMNS + 1, COLUMNS};
  with_pool = with_pool && trace_pool(overview->trace, loop->process);
  int bottom = (with_pool ? 3 : 2) * LANE_PITCH, decimals = grid.width_ns < 20 * NS_PER_MS ? 3 : 0;
  g_string_append_printf(page,
                         "<svg viewBox='0 0 %d %d' role=img aria-label=timeline shape-rendering=crispEdges>",
                         WIDTH, bottom + AXIS_HEIGHT);
  append_loop_lanes(page, overview, loop->id, grid);
  if (with_pool) append_pool_lane(page, overview->trace, loop->process, grid);
  for (int i = 0; i < AXIS_LABELS; i++) {
    int column = i * COLUMNS / (AXIS_LABELS - 1);
    g_string_append_printf(
        page, "<text x='%d' y='%d' text-anchor='middle'>%s</text>", LEFT + column * COLUMN_WIDTH, bottom + 6,
        format_clock(overview->recording, from_ns + column * grid.width_ns, decimals).text);
  }
  g_string_append(page, "</svg>\n");
}
