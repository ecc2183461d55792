// Each loop's lanes: its findings, lag and time by phase, and its process's queue and vitals. Words are HTML
// and only the bars are SVG, so that the bars stretch to any width while the words keep their size.
#include "viewer/colours.h"
#include "viewer/report/html/html.h"
#include "viewer/wording.h"

enum { COLUMNS = 320, MOST_TIMELINES = 8, MOST_CLOCK_LABELS = 6 };

struct timeline {
  GString *page;
  const struct overview *overview;
  struct grid grid;
};

static void append_key_entry(GString *page, const char *colour, const char *name) {
  g_string_append_printf(page, "<span><i style='background:%s'></i>%s</span> ", colour, name);
}

static void append_key(GString *page) {
  g_string_append(page, "<p class=key>");
  append_key_entry(page, "var(--stall)", wording_kind(EPISODE_STALL));
  append_key_entry(page, "var(--spell)", wording_kind(EPISODE_FAULT));
  for (int phase = 0; phase < PHASE_COUNT; phase++)
    append_key_entry(page, phase_colour(phase).css, phase_name(phase));
  append_key_entry(page, phase_colour(PHASE_UNKNOWN).css, "busy, phase not measured");
  append_key_entry(page, phase_colour(PHASE_STARTUP).css, "startup, or outside the loop");
  g_string_append(page, "</p>");
}

// From the left, as a percentage.
static double place_of(struct grid grid, int64_t ns) {
  return CLAMP(100 * ((double)ns - (double)grid.from_ns) / ((double)grid.width_ns * COLUMNS), 0, 100);
}

static void begin_lane(GString *page, const char *name, struct figure top) {
  g_string_append_printf(page,
                         "\n<p><span>%s</span><span>up to %s</span></p><svg viewBox='0 0 %d 100' "
                         "preserveAspectRatio=none shape-rendering=crispEdges role=img aria-label='%s'>",
                         name, top.text, COLUMNS, name);
}

// `below` and `share` are fractions of the lane's height.
static void append_bar(GString *page, int column, double below, double share, const char *colour) {
  if (share < 0.001) return;
  g_string_append_printf(page, "<rect x='%d' y='%.1f' width='1' height='%.1f' fill='%s'/>", column,
                         100 * (1 - below - share), 100 * share, colour);
}

static void append_mark(const struct timeline *timeline, const struct episode *episode, guint finding) {
  double left = place_of(timeline->grid, episode->start_ns),
         right = place_of(timeline->grid, episode->start_ns + episode->duration_ns);
  g_string_append_printf(timeline->page,
                         "\n<a href=#finding-%u class=%s style='left:min(%.2f%%,100%% - 5px);width:%.2f%%'",
                         finding + 1, wording_kind(episode->kind), left, right - left);
  html_element_taking(timeline->page, " title='", wording_episode(timeline->overview->trace, episode),
                      "'></a>");
}

// A link for each episode to its finding, but for each kind only one that begins in a column.
static void append_marks(const struct timeline *timeline, const struct loop *loop, enum episode_kind kind) {
  const struct overview *overview = timeline->overview;
  bool taken[COLUMNS + 1] = {0}, any = false;
  for (guint i = 0; i < MIN(overview->findings->len, HTML_MOST_FINDINGS); i++) {
    const struct finding *finding = &g_array_index(overview->findings, struct finding, i);
    for (guint j = 0, own = finding->episodes->len; j < own + finding->within->len; j++) {
      const struct episode *episode =
          overview_episode(overview, j < own ? g_array_index(finding->episodes, int64_t, j)
                                             : g_array_index(finding->within, int64_t, j - own));
      bool here = episode->loop ? episode->loop == loop->id : episode->process == loop->process;
      bool *column = &taken[(int)(place_of(timeline->grid, episode->start_ns) * COLUMNS / 100)];
      if (!here || episode->kind != kind || *column ||
          episode->start_ns + episode->duration_ns < timeline->grid.from_ns)
        continue;
      if (!any)
        g_string_append_printf(timeline->page, "<p>%ss: each leads to its finding</p><div class=marks>",
                               wording_kind(kind));
      any = *column = true;
      append_mark(timeline, episode, i);
    }
  }
  if (any) g_string_append(timeline->page, "</div>");
}

static void append_lag_lane(const struct timeline *timeline, int64_t loop,
                            const struct loop_column *columns) {
  struct grid grid = timeline->grid;
  bool stalled[COLUMNS];
  trace_stall_columns(timeline->overview->trace, loop, grid, stalled);
  int64_t top_ns = MAX(timeline->overview->recording->threshold_ns, 1);
  for (int i = 0; i < COLUMNS; i++) top_ns = MAX(top_ns, columns[i].max_lag_ns);
  begin_lane(timeline->page, "lag", format_duration(top_ns));
  for (int i = 0; i < COLUMNS; i++) {
    double lag = (double)columns[i].max_lag_ns / (double)top_ns;
    bool unseen = columns[i].unobserved_ns > grid.width_ns / 2;
    g_string_append_printf(
        timeline->page, "\n<g><title>%s: %s%s</title>",
        format_clock(timeline->overview->recording, grid.from_ns + i * grid.width_ns, 3).text,
        unseen ? "not observed" : "lag up to ", unseen ? "" : format_duration(columns[i].max_lag_ns).text);
    append_bar(timeline->page, i, 0, 1, unseen ? "var(--paper)" : "transparent");
    append_bar(timeline->page, i, 0, stalled[i] ? MAX(lag, 0.1) : lag,
               stalled[i] ? "var(--stall)" : "var(--faint)");
    g_string_append(timeline->page, "</g>");
  }
  g_string_append(timeline->page, "</svg>");
}

static void append_busy_lane(const struct timeline *timeline, const struct loop_column *columns) {
  begin_lane(timeline->page, "busy", format_percent(1));
  for (int i = 0; i < COLUMNS; i++) {
    double below = 0;
    if (columns[i].unobserved_ns > timeline->grid.width_ns / 2)
      append_bar(timeline->page, i, 0, 1, "var(--paper)");
    for (int state = 0; state < PHASE_STATES; state++) {
      double share =
          state == PHASE_WAIT ? 0 : (double)columns[i].state_ns[state] / (double)timeline->grid.width_ns;
      append_bar(timeline->page, i, below, share, phase_colour(state).css);
      below += share;
    }
  }
  g_string_append(timeline->page, "</svg>");
}

// There is no lane for what was never above zero.
static void append_level_lane(GString *page, const char *name, const int64_t *values,
                              struct figure (*format)(int64_t value)) {
  int64_t most = 0;
  for (int i = 0; i < COLUMNS; i++) most = MAX(most, values[i]);
  if (most == 0) return;
  begin_lane(page, name, format(most));
  for (int i = 0; i < COLUMNS; i++) append_bar(page, i, 0, (double)values[i] / (double)most, "var(--level)");
  g_string_append(page, "</svg>");
}

static void append_process_lanes(const struct timeline *timeline, int64_t process) {
  static const struct {
    enum vital vital;
    const char *name;
    struct figure (*format)(int64_t value);
  } lanes[] = {{VITAL_RESIDENT_BYTES, "memory", format_size},
               {VITAL_HEAP_BYTES, "heap", format_size},
               {VITAL_DESCRIPTORS, "descriptors", format_count},
               {VITAL_UNSENT_BYTES, "unsent", format_size}};
  struct trace *trace = timeline->overview->trace;
  int64_t values[COLUMNS];
  if (trace_pool(trace, process)) {
    struct pool_column columns[COLUMNS];
    trace_pool_columns(trace, process, timeline->grid, columns);
    for (int i = 0; i < COLUMNS; i++) values[i] = columns[i].queued;
    append_level_lane(timeline->page, "work queued", values, format_count);
  }
  g_autofree struct vitals *vitals = g_new(struct vitals, COLUMNS);
  trace_vital_columns(trace, process, timeline->grid, vitals);
  for (size_t lane = 0; lane < G_N_ELEMENTS(lanes); lane++) {
    for (int i = 0; i < COLUMNS; i++) values[i] = vitals[i].value[lanes[lane].vital];
    append_level_lane(timeline->page, lanes[lane].name, values, lanes[lane].format);
  }
}

// The shortest round step that leaves room for the labels.
static int64_t clock_step_ns(int64_t length_ns) {
  static const int64_t steps_ms[] = {1,     2,     5,      10,     20,     50,     100,
                                     200,   500,   1000,   2000,   5000,   10000,  15000,
                                     30000, 60000, 120000, 300000, 600000, 900000, 1800000};
  for (size_t i = 0; i < G_N_ELEMENTS(steps_ms); i++)
    if (length_ns / (steps_ms[i] * NS_PER_MS) < MOST_CLOCK_LABELS) return steps_ms[i] * NS_PER_MS;
  const int64_t hour_ns = 3600 * NS_PER_S;
  return (length_ns / hour_ns / MOST_CLOCK_LABELS + 1) * hour_ns;
}

// Each label stands at a round instant of the clock, so it is exact with the digits that it has.
static void append_axis(const struct timeline *timeline) {
  const struct recording *recording = timeline->overview->recording;
  struct grid grid = timeline->grid;
  int64_t length_ns = grid.width_ns * COLUMNS, step_ns = clock_step_ns(length_ns);
  int decimals = step_ns >= NS_PER_S ? 0 : step_ns >= 100 * NS_PER_MS ? 1 : step_ns >= 10 * NS_PER_MS ? 2 : 3;
  int64_t past_ns = (recording->started_realtime_ns % step_ns + grid.from_ns % step_ns) % step_ns;
  g_string_append(timeline->page, "<div class=axis>");
  int64_t offset_ns = (step_ns - past_ns) % step_ns;
  for (int label = 0; offset_ns < length_ns; offset_ns += step_ns, label++) {
    int64_t ns = grid.from_ns + offset_ns;
    double place = place_of(grid, ns);
    // A phone has room for every other label, and needs more of the width for the last.
    if (place > 90) break;
    g_string_append_printf(timeline->page, "<span%s style='left:%.2f%%'>%.*s %s</span>",
                           label % 2 || place > 74 ? " class=minor" : "", place,
                           length_ns > NS_PER_S * 3600 * 24 ? 5 : 0, format_date(recording, ns).text + 5,
                           format_clock(recording, ns, decimals).text);
  }
  g_string_append(timeline->page, "</div>");
}

void html_timelines(GString *page, const struct overview *overview) {
  g_autoptr(GArray) loops = overview_worst_loops(overview, MOST_TIMELINES);
  if (loops->len == 0) return;
  html_element(page, "<h2 id=timeline>",
               loops->len < overview->loops->len ? "Timeline of the loops that lagged most" : "Timeline",
               "</h2>");
  append_key(page);
  int64_t from_ns = MAX(overview->span.from_ns, trace_reach_ns(overview->trace));
  struct timeline timeline = {
      page, overview, {from_ns, MAX(overview->span.to_ns - from_ns, 0) / COLUMNS + 1, COLUMNS}};
  g_autoptr(GHashTable) processes_drawn = g_hash_table_new(g_int64_hash, g_int64_equal);
  g_autofree struct loop_column *columns = g_new(struct loop_column, COLUMNS);
  EACH (struct loop_overview, item, loops) {
    const struct loop *loop = &item->status->loop;
    html_element_taking(page, "<h3>", wording_loop(overview->trace, loop->process, loop->id),
                        "</h3><div class=timeline>");
    trace_loop_columns(overview->trace, loop->id, timeline.grid, columns);
    append_marks(&timeline, loop, EPISODE_STALL);
    append_marks(&timeline, loop, EPISODE_FAULT);
    append_lag_lane(&timeline, loop->id, columns);
    append_busy_lane(&timeline, columns);
    if (g_hash_table_add(processes_drawn, (void *)&loop->process))
      append_process_lanes(&timeline, loop->process);
    append_axis(&timeline);
    g_string_append(page, "</div>\n");
  }
}
