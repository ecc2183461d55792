// The findings, and below them the stalls of the selected one.
#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"

enum { BY_TOTAL = 0, BY_LENGTH = 1, MOST_STALLS = 1000, ADVICE_ROWS = 2 };

static const struct table_column finding_columns[] = {
    {"TOTAL", true, 0},    {"COUNT", true, 0},    {"LONGEST", true, 0},   {"CAUSE", false, 0},
    {"PHASE", false, 120}, {"CULPRIT", false, 0}, {"DETAIL", false, 100}, {0},
};

static const struct table_column stall_columns[] = {
    {"AT", false, 0},      {"LENGTH", true, 0},     {"LOOP", false, 0},   {"PHASE", false, 0},
    {"ON CPU", true, 100}, {"CULPRIT", false, 120}, {"DETAIL", false, 0}, {0},
};

struct stalls {
  struct table *findings, *episodes, *focus;
  // Only its numbers are used once the trace has grown, since its strings are borrowed. A finding's row has
  // the id of its first episode.
  GArray *found;
  int64_t listed;  // the finding whose episodes are in the lower table
};

static void *open_stalls(void) {
  struct stalls *stalls = g_new0(struct stalls, 1);
  stalls->focus = stalls->findings = table_new(finding_columns, BY_TOTAL);
  stalls->episodes = table_new(stall_columns, BY_LENGTH);
  return stalls;
}

static void close_stalls(void *state) {
  struct stalls *stalls = state;
  table_free(stalls->findings);
  table_free(stalls->episodes);
  g_clear_pointer(&stalls->found, g_array_unref);
  g_free(stalls);
}

static int64_t id_of(const struct finding *finding) {
  return g_array_index(finding->episodes, int64_t, 0);
}

static const struct finding *selected_finding(const struct stalls *stalls) {
  int64_t id = table_selected(stalls->findings);
  for (guint i = 0; i < stalls->found->len; i++)
    if (id_of(&g_array_index(stalls->found, struct finding, i)) == id)
      return &g_array_index(stalls->found, struct finding, i);
  return NULL;
}

static void add_culprit(struct table *table, struct trace *trace, int64_t id) {
  const struct frame *culprit = trace_frame(trace, id);
  g_autofree char *name = culprit ? format_frame(culprit, true) : NULL;
  table_add_text(table, name);
}

static const char *phase_text(enum phase phase) {
  return phase == PHASE_UNKNOWN ? "" : phase_name(phase);
}

static void add_episode(struct table *table, const struct viewer *viewer, int64_t id) {
  struct episode episode;
  if (!trace_episode(viewer->trace, id, &episode)) return;
  const struct loop_status *status = trace_loop(viewer->trace, episode.loop);
  g_autofree char *loop = status ? describe_loop(status) : g_strdup("pool");
  g_autofree char *length = describe_length(&episode);
  double running = episode.running_ns < 0 || episode.duration_ns <= 0
                       ? UNMEASURED
                       : (double)episode.running_ns / (double)episode.duration_ns;
  table_add_row(table, id, episode.ongoing ? episode_colour(episode.kind) : COLOUR_PLAIN);
  table_add_number(table, -(double)episode.start_ns, viewer_time(viewer, episode.start_ns, 3).text);
  table_add_number(table, (double)episode.duration_ns, length);
  table_add_text(table, loop);
  table_add_text(table, phase_text(episode.phase));
  table_add_number(table, running, format_percent(running).text);
  add_culprit(table, viewer->trace, episode.culprit);
  table_add_text(table, episode.detail);
}

// The latest, and the longest.
static void list_episodes(struct stalls *stalls, const struct viewer *viewer) {
  const struct finding *finding = selected_finding(stalls);
  int64_t id = finding ? id_of(finding) : 0;
  if (id != stalls->listed) table_select(stalls->episodes, 0);
  stalls->listed = id;
  table_clear(stalls->episodes);
  for (guint i = 0; finding && i < finding->episodes->len; i++) {
    int64_t episode = g_array_index(finding->episodes, int64_t, i);
    if (finding->episodes->len - i <= MOST_STALLS || episode == finding->worst)
      add_episode(stalls->episodes, viewer, episode);
  }
}

static void load(void *state, struct viewer *viewer) {
  struct stalls *stalls = state;
  g_clear_pointer(&stalls->found, g_array_unref);
  stalls->found = trace_findings(viewer->trace, ALL_TIME);
  struct table *table = stalls->findings;
  table_clear(table);
  EACH (const struct finding, finding, stalls->found) {
    table_add_row(table, id_of(finding), finding->ongoing ? episode_colour(finding->kind) : COLOUR_PLAIN);
    describe_duration_cell(table, finding->total_ns);
    table_add_number(table, (double)finding->count, format_count(finding->count).text);
    describe_duration_cell(table, finding->max_ns);
    table_add_text(table, finding->cause);
    table_add_text(table, phase_text(finding->phase));
    add_culprit(table, viewer->trace, finding->culprit);
    table_add_text(table, finding->detail);
  }
  list_episodes(stalls, viewer);
}

static void follow_selection(struct stalls *stalls, const struct viewer *viewer) {
  if (table_selected(stalls->findings) != stalls->listed) list_episodes(stalls, viewer);
}

static void draw_none(const struct viewer *viewer, struct canvas *canvas, struct rect area) {
  g_autofree char *text = g_strdup_printf(
      "No finding: no loop was seen to be busy for %s or more at a stretch, and no loop or pool to be "
      "saturated.",
      format_duration(trace_recording(viewer->trace)->threshold_ns).text);
  canvas_paragraph(canvas, (struct rect){area.x + 1, area.y + 1, area.width - 2, area.height - 1},
                   COLOUR_PLAIN, text);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct stalls *stalls = state;
  follow_selection(stalls, viewer);
  const struct finding *finding = selected_finding(stalls);
  if (!finding) {
    draw_none(viewer, canvas, area);
    return;
  }
  table_set_focus(stalls->findings, stalls->focus == stalls->findings);
  table_set_focus(stalls->episodes, stalls->focus == stalls->episodes);
  int row = MIN((int)stalls->found->len + 1, MAX((area.height - ADVICE_ROWS) / 2, 2));
  table_draw(stalls->findings, canvas, (struct rect){area.x, area.y, area.width, row});
  canvas_rule(canvas, area, row++, COLOUR_GOOD | STYLE_BOLD, "advice");
  struct episode worst;
  if (trace_episode(viewer->trace, finding->worst, &worst))
    canvas_paragraph(canvas, (struct rect){area.x + 1, area.y + row, area.width - 2, ADVICE_ROWS},
                     COLOUR_PLAIN, worst.advice);
  row += ADVICE_ROWS;
  g_autofree char *title =
      g_strdup_printf("%s %s%s%s", format_count(finding->count).text, describe_kind(finding->kind),
                      finding->count == 1 ? "" : "s",
                      finding->count > MOST_STALLS ? ": the longest, and the latest thousand" : "");
  canvas_rule(canvas, area, row++, episode_colour(finding->kind) | STYLE_BOLD, title);
  table_draw(stalls->episodes, canvas, (struct rect){area.x, area.y + row, area.width, area.height - row});
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct stalls *stalls = state;
  follow_selection(stalls, viewer);
  const struct finding *finding = selected_finding(stalls);
  bool whole = stalls->focus == stalls->findings;
  int64_t id = !finding ? 0 : whole ? finding->worst : table_selected(stalls->episodes);
  struct episode episode;
  if (action == ACTION_OTHER_TABLE) {
    stalls->focus = whole ? stalls->episodes : stalls->findings;
  } else if (action == ACTION_OPEN) {
    viewer_open_stack(viewer, id, whole);
  } else if (action == ACTION_SHOW && trace_episode(viewer->trace, id, &episode)) {
    viewer_go_to_episode(viewer, &episode);
    viewer_switch(viewer, VIEW_TIMELINE);
  } else {
    return viewer_act_on_table(stalls->focus, action);
  }
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct stalls *stalls = state;
  struct table *before = stalls->focus;
  stalls->focus = table_contains(stalls->episodes, mouse) ? stalls->episodes : stalls->findings;
  if (table_mouse(stalls->focus, mouse) && stalls->focus == before) act(state, viewer, ACTION_OPEN);
}

static bool search(void *state, G_GNUC_UNUSED struct viewer *viewer, const char *text, int step) {
  return table_search(((struct stalls *)state)->focus, text, step);
}

const struct view stalls_view = {"Stalls", open_stalls, close_stalls, load, draw, act, on_mouse, search};
