// The findings, and below them the stalls of the selected one.
#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"

enum { BY_RANK = 0, BY_LENGTH = 1, MOST_STALLS = 1000, MOST_REQUESTS = 4, NOTE_ROWS = 2 };

static const struct table_column finding_columns[] = {
    {"#", false, 0},        {"TOTAL", true, 0},
    {"COUNT", true, 0},     {"LONGEST", true, 70},
    {"CAUSE", false, 0},    {"PHASE", false, 140},
    {"CULPRIT", false, 0},  {"FOR", false, 100},
    {"DETAIL", false, 120}, {0},
};

static const struct table_column stall_columns[] = {
    {"AT", false, 0},        {"LENGTH", true, 0},
    {"LOOP", false, 0},      {"PHASE", false, 0},
    {"ON CPU", true, 120},   {"WAITED", true, 100},
    {"CULPRIT", false, 140}, {"FOR", false, 0},
    {"DETAIL", false, 100},  {0},
};

struct stalls {
  struct table *findings, *episodes, *focus;
  // Only its numbers are used once the trace has grown, since its strings are borrowed. A finding's row has
  // the id of its first episode.
  GArray *found;
  GPtrArray *facts, *advice;  // of each finding, in words
  const char *gap;            // why stalls may have been missed, or NULL
  int64_t listed;             // the finding whose episodes are in the lower table
};

static void *open_stalls(void) {
  struct stalls *stalls = g_new0(struct stalls, 1);
  stalls->focus = stalls->findings = table_new(finding_columns, BY_RANK);
  stalls->facts = g_ptr_array_new_with_free_func(g_free);
  stalls->advice = g_ptr_array_new_with_free_func(g_free);
  stalls->episodes = table_new(stall_columns, BY_LENGTH);
  return stalls;
}

static void close_stalls(void *state) {
  struct stalls *stalls = state;
  table_free(stalls->findings);
  table_free(stalls->episodes);
  g_clear_pointer(&stalls->found, g_array_unref);
  g_ptr_array_unref(stalls->facts);
  g_ptr_array_unref(stalls->advice);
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

static void add_culprit(struct table *table, struct trace *trace, int64_t id, const char *package) {
  g_autofree char *name = wording_culprit(trace_frame(trace, id), package, true);
  table_add_text(table, name);
}

static void add_purpose(struct table *table, const struct request *request, const char *trigger) {
  g_autofree char *name = wording_request(request);
  table_add_text(table, name ? name : trigger);
}

static void add_episode(struct table *table, const struct viewer *viewer, int64_t id) {
  struct episode episode;
  if (!trace_episode(viewer->trace, id, &episode)) return;
  g_autofree char *loop = wording_place(viewer->trace, &episode);
  g_autofree char *length = describe_length(viewer->trace, &episode);
  double running = episode.running_ns < 0 || episode.duration_ns <= 0
                       ? UNMEASURED
                       : (double)episode.running_ns / (double)episode.duration_ns;
  table_add_row(table, id, episode.ongoing ? episode_colour(episode.kind) : COLOUR_PLAIN);
  table_add_number(table, -(double)episode.start_ns, viewer_time(viewer, episode.start_ns, 3).text);
  table_add_number(table, (double)episode.duration_ns, length);
  table_add_text(table, loop);
  table_add_text(table, describe_phase(viewer->trace, episode.process, episode.phase));
  table_add_number(table, running, format_percent(running).text);
  describe_count_cell(table, episode.waiting);
  add_culprit(table, viewer->trace, episode.culprit, episode.package);
  add_purpose(table, trace_request(viewer->trace, episode.request), episode.trigger);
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

static void append_requests(GString *text, const struct finding *finding) {
  for (guint i = 0; i < MIN(finding->requests->len, MOST_REQUESTS); i++) {
    const struct finding_request *served = &g_array_index(finding->requests, struct finding_request, i);
    g_autofree char *name = wording_request(&served->request);
    g_string_append_printf(text, "%s%s", i ? ", " : "Serving ", name);
    if (served->count < finding->count)
      g_string_append_printf(text, " (%s)", format_count(served->count).text);
  }
  if (finding->requests->len > MOST_REQUESTS)
    g_string_append_printf(text, " and %u more", finding->requests->len - MOST_REQUESTS);
  g_string_append_c(text, '.');
}

static char *describe_facts(struct trace *trace, const struct finding *finding) {
  GString *text = g_string_new(NULL);
  g_autofree char *purpose =
      wording_purpose(trace, &(struct episode){.trigger = finding->trigger, .task = finding->task});
  g_autofree char *waiting = wording_waiting(finding->most_waiting);
  g_autofree char *parts = wording_parts(trace, finding->parts, trace_frame(trace, finding->culprit));
  if (finding->requests->len)
    append_requests(text, finding);
  else
    append_sentence(text, purpose);
  if (waiting)
    g_string_append_printf(text, "%s%s%s.", text->len ? " " : "", finding->count > 1 ? "Up to " : "",
                           waiting);
  append_sentence(text, parts);
  if (finding->detail) g_string_append_printf(text, "%sEvidence: %s", text->len ? " " : "", finding->detail);
  return g_string_free(text, FALSE);
}

static void add_finding(struct stalls *stalls, struct trace *trace, const struct finding *finding) {
  struct table *table = stalls->findings;
  struct episode worst = {0};
  trace_episode(trace, finding->worst, &worst);
  g_ptr_array_add(stalls->facts, describe_facts(trace, finding));
  g_ptr_array_add(stalls->advice, g_strdup(finding->advice));
  table_add_row(table, id_of(finding), finding->ongoing ? episode_colour(finding->kind) : COLOUR_PLAIN);
  table_add_number(table, -(double)stalls->facts->len, format_count(stalls->facts->len).text);
  describe_duration_cell(table, finding->total_ns);
  describe_count_cell(table, finding->count);
  describe_duration_cell(table, finding->max_ns);
  table_add_text(table, finding->cause);
  table_add_text(table, describe_phase(trace, worst.process, finding->phase));
  add_culprit(table, trace, finding->culprit, finding->package);
  add_purpose(
      table,
      finding->requests->len ? &g_array_index(finding->requests, struct finding_request, 0).request : NULL,
      finding->trigger);
  table_add_text(table, finding->detail);
}

static void load(void *state, struct viewer *viewer) {
  struct stalls *stalls = state;
  g_clear_pointer(&stalls->found, g_array_unref);
  stalls->found = trace_findings(viewer->trace, ALL_TIME);
  stalls->gap = stalls->found->len ? NULL : trace_coverage(viewer->trace, 0, ALL_TIME).gap[ASPECT_STALLS];
  table_clear(stalls->findings);
  g_ptr_array_set_size(stalls->facts, 0);
  g_ptr_array_set_size(stalls->advice, 0);
  EACH (const struct finding, finding, stalls->found) add_finding(stalls, viewer->trace, finding);
  list_episodes(stalls, viewer);
}

static void follow_selection(struct stalls *stalls, const struct viewer *viewer) {
  if (table_selected(stalls->findings) != stalls->listed) list_episodes(stalls, viewer);
}

static void draw_none(const struct stalls *stalls, const struct viewer *viewer, struct canvas *canvas,
                      struct rect area) {
  g_autofree char *text =
      stalls->gap ? g_strdup_printf("No finding, but a stall cannot be ruled out, because %s.", stalls->gap)
                  : g_strdup_printf(
                        "No finding: no loop was busy for %s or more at a stretch. Profile shows where its "
                        "time went.",
                        format_duration(trace_recording(viewer->trace)->threshold_ns).text);
  area.y++, area.height--;
  draw_paragraph(canvas, &area, area.height, COLOUR_PLAIN, text);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct stalls *stalls = state;
  follow_selection(stalls, viewer);
  const struct finding *finding = selected_finding(stalls);
  if (!finding) {
    draw_none(stalls, viewer, canvas, area);
    return;
  }
  table_set_focus(stalls->findings, stalls->focus == stalls->findings);
  table_set_focus(stalls->episodes, stalls->focus == stalls->episodes);
  int rows = MIN((int)stalls->found->len + 1, MAX((area.height - 2 * NOTE_ROWS) / 2, 2));
  table_draw(stalls->findings, canvas, (struct rect){area.x, area.y, area.width, rows});
  canvas_rule(canvas, area, rows++, COLOUR_GOOD | STYLE_BOLD, "evidence and advice");
  struct rect notes = {area.x, area.y + rows, area.width, MIN(2 * NOTE_ROWS + 1, (area.height - rows) / 2)};
  rows += notes.height;
  ptrdiff_t index = finding - (const struct finding *)stalls->found->data;
  draw_paragraph(canvas, &notes, notes.height - NOTE_ROWS, COLOUR_PLAIN, stalls->facts->pdata[index]);
  draw_paragraph(canvas, &notes, notes.height, COLOUR_GOOD, stalls->advice->pdata[index]);
  g_autofree char *count = wording_count(finding->kind, finding->count);
  g_autofree char *title =
      g_strconcat(count, finding->count > MOST_STALLS ? ": the longest, and the latest thousand" : "", NULL);
  canvas_rule(canvas, area, rows++, episode_colour(finding->kind) | STYLE_BOLD, title);
  table_draw(stalls->episodes, canvas, (struct rect){area.x, area.y + rows, area.width, area.height - rows});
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
