#include "viewer/screen/viewer.h"

#define LIVE_SPAN_NS (8 * NS_PER_S)
#define LIVE_COLUMN_NS (100 * NS_PER_MS)
enum { LEAD_TICKS = 100 };

bool viewer_live(const struct viewer *viewer) {
  return !viewer->paused && trace_growing(viewer->trace);
}

int64_t viewer_process(const struct viewer *viewer) {
  const struct loop_status *status = trace_loop(viewer->trace, viewer->loop);
  return status ? status->loop.process : 0;
}

int64_t viewer_cursor_ns(const struct viewer *viewer) {
  return viewer->paused ? viewer->window.cursor_ns : NO_CURSOR;
}

struct figure viewer_time(const struct viewer *viewer, int64_t time_ns, int decimals) {
  if (viewer->clock) return format_clock(trace_recording(viewer->trace), time_ns, decimals);
  struct figure figure;
  g_snprintf(figure.text, sizeof figure.text, "%s%s", time_ns < 0 ? "-" : "",
             format_offset(ABS(time_ns), decimals).text);
  return figure;
}

void viewer_say(struct viewer *viewer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_free(viewer->message);
  viewer->message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
}

// Leaves a launcher such as npm for the server that it started, but does not flit between equals.
static bool is_livelier(const struct loop_status *other, const struct loop_status *current, bool growing) {
  bool ended = other->loop.end_ns != UNMEASURED;
  if (growing && ended != (current->loop.end_ns != UNMEASURED)) return !ended;
  return other->totals.ticks / 4 > current->totals.ticks + LEAD_TICKS;
}

static void find_loop(struct viewer *viewer) {
  size_t count;
  const struct loop_status *loops = trace_loops(viewer->trace, &count);
  const struct loop_status *current = trace_loop(viewer->trace, viewer->loop);
  if (current && (viewer->loop_chosen || viewer->paused)) return;
  bool growing = trace_growing(viewer->trace);
  for (size_t i = 0; i < count; i++)
    if (!current || is_livelier(&loops[i], current, growing)) current = &loops[i];
  viewer->loop = current ? current->loop.id : 0;
}

// A finished trace opens whole, with the cursor on its worst moment.
static void begin(struct viewer *viewer) {
  struct window *window = &viewer->window;
  const struct recording *recording = trace_recording(viewer->trace);
  // One with nothing in it yet may still begin.
  if (trace_growing(viewer->trace) || (!recording->complete && recording->duration_ns == 0)) {
    window->grid = grid_around((struct range){0, LIVE_SPAN_NS}, window->grid.count);
    window->grid.width_ns = MAX(window->grid.width_ns, LIVE_COLUMN_NS);
    return;
  }
  viewer->paused = true;
  window_show(window, window->extent);
  g_autoptr(GArray) findings = trace_findings(viewer->trace, ALL_TIME);
  struct episode worst;
  if (findings->len && trace_episode(viewer->trace, g_array_index(findings, struct finding, 0).worst, &worst))
    viewer_go_to_episode(viewer, &worst);
}

void viewer_update(struct viewer *viewer, int width) {
  bool first = !viewer->window.grid.count;
  struct range extent = {trace_reach_ns(viewer->trace), trace_recording(viewer->trace)->duration_ns};
  window_adjust(&viewer->window, lanes_plot((struct rect){.width = width}).width, extent);
  find_loop(viewer);
  if (first) begin(viewer);
  if (!viewer->paused) window_follow(&viewer->window);
}

void viewer_switch(struct viewer *viewer, enum view_id view) {
  viewer->view = view;
  viewer->stale = true;
}

void viewer_choose_loop(struct viewer *viewer, int64_t loop) {
  viewer->loop = loop;
  viewer->loop_chosen = true;
  viewer->stale = true;
}

void viewer_go(struct viewer *viewer, int64_t time_ns) {
  viewer->paused = true;
  window_go(&viewer->window, time_ns);
}

static int64_t loop_of(const struct viewer *viewer, const struct episode *episode) {
  if (episode->loop) return episode->loop;
  const struct loop_status *current = trace_loop(viewer->trace, viewer->loop);
  if (current && current->loop.process == episode->process) return viewer->loop;
  size_t count;
  const struct loop_status *loops = trace_loops(viewer->trace, &count);
  for (size_t i = 0; i < count; i++)
    if (loops[i].loop.process == episode->process) return loops[i].loop.id;
  return viewer->loop;
}

void viewer_go_to_episode(struct viewer *viewer, const struct episode *episode) {
  viewer_choose_loop(viewer, loop_of(viewer, episode));
  viewer_go(viewer, episode->start_ns);
  if (episode->start_ns < 0)
    viewer_say(viewer, "That began %s before the recording.", format_duration(-episode->start_ns).text);
  else if (episode->start_ns < viewer->window.extent.from_ns)
    viewer_say(viewer, "That began at %s, before what the trace still holds.",
               viewer_time(viewer, episode->start_ns, 1).text);
}

void viewer_open_stack(struct viewer *viewer, int64_t episode, bool finding) {
  if (!episode) return;
  viewer->episode = episode;
  viewer->finding = finding;
  if (viewer->view != VIEW_STACK) viewer->beneath = viewer->view;
  viewer_switch(viewer, VIEW_STACK);
}

static void step_episode(struct viewer *viewer, bool backward) {
  struct episode episode;
  int64_t from_ns = viewer->window.cursor_ns;
  if (viewer->view == VIEW_STACK && trace_episode(viewer->trace, viewer->episode, &episode))
    from_ns = episode.start_ns;
  // At the live edge there is no next one yet, and the latest is what is wanted.
  if (!trace_next_episode(viewer->trace, 0, from_ns, backward || !viewer->paused, &episode)) {
    viewer_say(viewer, "No %s stall.", backward || !viewer->paused ? "earlier" : "later");
    return;
  }
  viewer_go_to_episode(viewer, &episode);
  if (viewer->view == VIEW_STACK) viewer_open_stack(viewer, episode.id, false);
}

static void step_loop(struct viewer *viewer, bool backward) {
  size_t count;
  const struct loop_status *loops = trace_loops(viewer->trace, &count);
  const struct loop_status *current = trace_loop(viewer->trace, viewer->loop);
  if (count < 2 || !current)
    viewer_say(viewer, "There is no other loop.");
  else
    viewer_choose_loop(viewer,
                       loops[((size_t)(current - loops) + (backward ? count - 1 : 1)) % count].loop.id);
}

static void move_by(struct viewer *viewer, void (*how)(struct window *, int), int columns) {
  viewer->paused = true;
  how(&viewer->window, columns);
}

void viewer_act(struct viewer *viewer, int action) {
  struct window *window = &viewer->window;
  enum view_id tab = viewer->view == VIEW_STACK ? viewer->beneath : viewer->view;
  int half = MAX((int)window->grid.count / 2, 1);
  switch (action) {
  case ACTION_LEFT:
  case ACTION_RIGHT:
    move_by(viewer, window_step, action == ACTION_LEFT ? -1 : 1);
    break;
  case ACTION_EARLIER:
  case ACTION_LATER:
    move_by(viewer, window_pan, action == ACTION_EARLIER ? -half : half);
    break;
  case ACTION_START:
    viewer_go(viewer, 0);
    break;
  case ACTION_END:
    viewer->paused = false;
    break;
  case ACTION_ZOOM_IN:
  case ACTION_ZOOM_OUT:
    window_zoom(window, action == ACTION_ZOOM_IN ? 1 : -1);
    break;
  case ACTION_ZOOM_ALL:
    window_show(window, window->extent);
    break;
  case ACTION_NEXT_STALL:
  case ACTION_PREVIOUS_STALL:
    step_episode(viewer, action == ACTION_PREVIOUS_STALL);
    break;
  case ACTION_NEXT_LOOP:
  case ACTION_PREVIOUS_LOOP:
    step_loop(viewer, action == ACTION_PREVIOUS_LOOP);
    break;
  case ACTION_PAUSE:
    viewer->paused = !viewer->paused;
    viewer->stale = true;
    break;
  case ACTION_CLOCK:
    viewer->clock = !viewer->clock;
    viewer->stale = true;
    break;
  case ACTION_NEXT_VIEW:
  case ACTION_PREVIOUS_VIEW:
    viewer_switch(viewer, (tab + (action == ACTION_NEXT_VIEW ? 1 : VIEW_TABS - 1)) % VIEW_TABS);
    break;
  case ACTION_BACK:
    viewer_switch(viewer, viewer->view == VIEW_STACK ? viewer->beneath : VIEW_TIMELINE);
    break;
  default:
    if (action >= ACTION_TAB && action < ACTION_TAB + VIEW_TABS)
      viewer_switch(viewer, (enum view_id)(action - ACTION_TAB));
  }
}

bool viewer_act_on_table(struct table *table, int action) {
  if (action < MOTION_COUNT)
    table_move(table, (enum motion)action);
  else if (action >= ACTION_SORT_LEFT && action <= ACTION_SORT_RIGHT)
    table_sort(table, action - ACTION_SORT_REVERSE);
  else
    return false;
  return true;
}

void viewer_point(struct viewer *viewer, struct mouse mouse) {
  struct window *window = &viewer->window;
  int column = mouse.x - LANE_LABEL_WIDTH;
  if (column < 0 || column >= (int)window->grid.count) return;
  // Within its column the cursor stays put, so that the wheel keeps closing in on one instant.
  if (column != grid_column(window->grid, window->cursor_ns) &&
      (mouse.kind == MOUSE_CLICK || !viewer_live(viewer)))
    viewer_go(viewer, grid_column_range(window->grid, column).from_ns + window->grid.width_ns / 2);
  if (mouse.kind != MOUSE_CLICK) window_zoom(window, mouse.kind == MOUSE_WHEEL_UP ? 1 : -1);
}
