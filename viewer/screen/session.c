#include "viewer/screen/session.h"

#include "viewer/screen/header.h"
#include "viewer/screen/prompt.h"

enum {
  LIVE_FRAME_MS = 100,
  // A recorder that is silent may be stopped, or not have begun.
  SILENT_FRAME_MS = 250,
  // A live view spends at most one part in this many on loading its rows.
  LOAD_RATIO = 10,
  LEAST_WIDTH = 40,
  LEAST_HEIGHT = 12,
};

static const struct view *const views[VIEW_COUNT] = {
    [VIEW_TIMELINE] = &timeline_view, [VIEW_LOOPS] = &loops_view,   [VIEW_STALLS] = &stalls_view,
    [VIEW_POOL] = &pool_view,         [VIEW_OUTPUT] = &output_view, [VIEW_STACK] = &stack_view,
};

struct session {
  struct viewer viewer;
  void *states[VIEW_COUNT];
  struct prompt prompt;
  char *search;
  bool help;
  int help_scroll;
  int width;
  bool growing;          // as of the last frame
  int64_t next_load_us;  // on the monotonic clock
};

struct session *session_open(const struct screen_options *options, GError **error) {
  struct trace *trace = trace_open(options->trace_path, error);
  struct trace *output = trace && options->output_path ? trace_open(options->output_path, error) : trace;
  if (!output) {
    if (trace) trace_close(trace);
    return NULL;
  }
  struct session *session = g_new0(struct session, 1);
  session->viewer = (struct viewer){.options = options, .trace = trace, .output = output, .stale = true};
  session->prompt.text = g_string_new(NULL);
  for (int view = 0; view < VIEW_COUNT; view++) session->states[view] = views[view]->open();
  return session;
}

void session_close(struct session *session) {
  if (!session) return;
  for (int view = 0; view < VIEW_COUNT; view++) views[view]->close(session->states[view]);
  if (session->viewer.output != session->viewer.trace) trace_close(session->viewer.output);
  trace_close(session->viewer.trace);
  g_string_free(session->prompt.text, TRUE);
  g_free(session->viewer.message);
  g_free(session->search);
  g_free(session);
}

// Brings the viewer and its current view up to date. True if the view loaded its rows.
static bool prepare(struct session *session) {
  struct viewer *viewer = &session->viewer;
  viewer_update(viewer, session->width);
  bool growing = trace_growing(viewer->trace);
  if (growing != session->growing) viewer->stale = true;
  session->growing = growing;
  if (!viewer->stale) return false;
  viewer->stale = false;
  if (views[viewer->view]->load) views[viewer->view]->load(session->states[viewer->view], viewer);
  return true;
}

// Which bindings apply.
static unsigned place_of(const struct session *session) {
  return IN_VIEW(session->viewer.view) | (session->growing ? WHILE_RECORDING : 0);
}

static void draw_footer(const struct session *session, struct canvas *canvas) {
  const struct viewer *viewer = &session->viewer;
  struct pen pen = canvas_pen(canvas, canvas_bounds(canvas), canvas->height - 1);
  if (session->prompt.action)
    prompt_draw(&session->prompt, pen);
  else
    keys_draw_hints(viewer_bindings, place_of(session), pen);
  if (!viewer->message) return;
  struct rect area = {1, 0, canvas->width - 2, 0};
  area.height = canvas_paragraph(NULL, area, COLOUR_PLAIN, viewer->message);
  area.y = pen.y - area.height;
  canvas_fill(canvas, (struct rect){0, area.y, canvas->width, area.height}, COLOUR_ACCENT | STYLE_REVERSE,
              " ");
  canvas_paragraph(canvas, area, COLOUR_ACCENT | STYLE_REVERSE | STYLE_BOLD, viewer->message);
}

static void draw_all(struct session *session, struct canvas *canvas) {
  struct viewer *viewer = &session->viewer;
  if (canvas->width < LEAST_WIDTH || canvas->height < LEAST_HEIGHT) {
    canvas_paragraph(canvas, canvas_bounds(canvas), COLOUR_PLAIN, "This window is too small. q quits.");
    return;
  }
  int top = header_draw(viewer, views, canvas);
  views[viewer->view]->draw(session->states[viewer->view], viewer, canvas,
                            (struct rect){0, top, canvas->width, canvas->height - top - 1});
  draw_footer(session, canvas);
  if (!session->help) return;
  int furthest = keys_draw_help(viewer_bindings, place_of(session), canvas, session->help_scroll);
  session->help_scroll = CLAMP(session->help_scroll, 0, furthest);
}

static unsigned draw(void *data, struct canvas *canvas) {
  struct session *session = data;
  struct viewer *viewer = &session->viewer;
  session->width = canvas->width;
  if (viewer->output != viewer->trace) trace_refresh(viewer->output);
  trace_hold(viewer->trace);
  int64_t start_us = g_get_monotonic_time();
  if (viewer_live(viewer) && start_us >= session->next_load_us) viewer->stale = true;
  bool loaded = prepare(session);
  draw_all(session, canvas);
  if (loaded) session->next_load_us = start_us + (g_get_monotonic_time() - start_us) * LOAD_RATIO;
  trace_release(viewer->trace);
  if (viewer->paused || trace_recording(viewer->trace)->complete) return 0;
  return session->growing ? LIVE_FRAME_MS : SILENT_FRAME_MS;
}

static void search(struct session *session, int step) {
  struct viewer *viewer = &session->viewer;
  if (!session->search)
    viewer_say(viewer, "Press / to search first.");
  else if (!views[viewer->view]->search(session->states[viewer->view], viewer, session->search, step))
    viewer_say(viewer, "Nothing here matches '%s'.", session->search);
}

static void answer(struct session *session, int action) {
  g_autofree char *text = g_strstrip(g_strdup(session->prompt.text->str));
  if (!*text) return;
  if (action == ACTION_GO) prompt_go(&session->viewer, text);
  if (action == ACTION_SAVE) prompt_save(&session->viewer, text);
  if (action != ACTION_SEARCH) return;
  g_free(session->search);
  session->search = g_steal_pointer(&text);
  search(session, 1);
}

static void act(struct session *session, int action) {
  struct viewer *viewer = &session->viewer;
  if (action == ACTION_HELP)
    session->help = true;
  else if (action == ACTION_SEARCH || action == ACTION_GO || action == ACTION_SAVE)
    prompt_open(&session->prompt, viewer, action);
  else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH)
    search(session, action == ACTION_NEXT_MATCH ? 1 : -1);
  else if (!views[viewer->view]->act(session->states[viewer->view], viewer, action))
    viewer_act(viewer, action);
}

// Any key but those that scroll it closes the help.
static void act_on_help(struct session *session, int action) {
  session->help = action == MOTION_UP || action == MOTION_DOWN;
  session->help_scroll = session->help ? session->help_scroll + (action == MOTION_UP ? -1 : 1) : 0;
}

// Keys may come several to a frame, and each must see what the one before it did.
static void begin_input(struct session *session) {
  g_clear_pointer(&session->viewer.message, g_free);
  prepare(session);
}

static bool on_key(void *data, int key) {
  struct session *session = data;
  begin_input(session);
  int action = keys_action(viewer_bindings, place_of(session), key);
  if (session->prompt.action)
    answer(session, prompt_key(&session->prompt, key));
  else if (session->help)
    act_on_help(session, action);
  else if (action == ACTION_QUIT)
    return false;
  else if (action)
    act(session, action);
  return true;
}

static bool on_mouse(void *data, struct mouse mouse) {
  struct session *session = data;
  struct viewer *viewer = &session->viewer;
  if (session->prompt.action) return true;
  begin_input(session);
  if (session->help)
    act_on_help(session, mouse.kind == MOUSE_CLICK      ? 0
                         : mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP
                                                        : MOTION_DOWN);
  else if (mouse.kind == MOUSE_CLICK && mouse.y == HEADER_TABS_ROW)
    viewer_act(viewer, ACTION_TAB + (int)header_tab_at(views, mouse.x));
  else
    views[viewer->view]->mouse(session->states[viewer->view], viewer, mouse);
  return true;
}

struct terminal_client session_client(struct session *session) {
  return (struct terminal_client){session, draw, on_key, on_mouse};
}
