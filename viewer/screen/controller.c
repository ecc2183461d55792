#include "viewer/screen/controller.h"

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
    [VIEW_POOL] = &pool_view,         [VIEW_OUTPUT] = &output_view, [VIEW_PROFILE] = &profile_view,
    [VIEW_HANDLES] = &handles_view,   [VIEW_STACK] = &stack_view,
};

struct controller {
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

struct controller *controller_open(const struct screen_options *options, GError **error) {
  struct trace *trace = trace_open(options->trace_path, error);
  struct trace *output = trace && options->output_path ? trace_open(options->output_path, error) : trace;
  if (!output) {
    if (trace) trace_close(trace);
    return NULL;
  }
  struct controller *controller = g_new0(struct controller, 1);
  controller->viewer = (struct viewer){.options = options, .trace = trace, .output = output, .stale = true};
  controller->prompt.text = g_string_new(NULL);
  for (int view = 0; view < VIEW_COUNT; view++) controller->states[view] = views[view]->open();
  return controller;
}

void controller_close(struct controller *controller) {
  if (!controller) return;
  for (int view = 0; view < VIEW_COUNT; view++) views[view]->close(controller->states[view]);
  if (controller->viewer.output != controller->viewer.trace) trace_close(controller->viewer.output);
  trace_close(controller->viewer.trace);
  g_string_free(controller->prompt.text, TRUE);
  g_free(controller->viewer.message);
  g_free(controller->search);
  g_free(controller);
}

// Brings the viewer and its current view up to date. True if the view loaded its rows.
static bool prepare(struct controller *controller) {
  struct viewer *viewer = &controller->viewer;
  viewer_update(viewer, controller->width);
  bool growing = trace_growing(viewer->trace);
  if (growing != controller->growing) viewer->stale = true;
  controller->growing = growing;
  if (!viewer->stale) return false;
  viewer->stale = false;
  if (views[viewer->view]->load) views[viewer->view]->load(controller->states[viewer->view], viewer);
  return true;
}

// Which bindings apply.
static unsigned place_of(const struct controller *controller) {
  return IN_VIEW(controller->viewer.view) | (controller->growing ? WHILE_RECORDING : 0);
}

static void draw_footer(const struct controller *controller, struct canvas *canvas) {
  const struct viewer *viewer = &controller->viewer;
  struct pen pen = canvas_pen(canvas, canvas_bounds(canvas), canvas->height - 1);
  if (controller->prompt.action)
    prompt_draw(&controller->prompt, pen);
  else
    keys_draw_hints(viewer_bindings, place_of(controller), pen);
  if (!viewer->message) return;
  struct rect area = {1, 0, canvas->width - 2, 0};
  area.height = canvas_paragraph(NULL, area, COLOUR_PLAIN, viewer->message);
  area.y = pen.y - area.height;
  canvas_fill(canvas, (struct rect){0, area.y, canvas->width, area.height}, COLOUR_ACCENT | STYLE_REVERSE,
              " ");
  canvas_paragraph(canvas, area, COLOUR_ACCENT | STYLE_REVERSE | STYLE_BOLD, viewer->message);
}

static void draw_all(struct controller *controller, struct canvas *canvas) {
  struct viewer *viewer = &controller->viewer;
  if (canvas->width < LEAST_WIDTH || canvas->height < LEAST_HEIGHT) {
    canvas_paragraph(canvas, canvas_bounds(canvas), COLOUR_PLAIN, "This window is too small. q quits.");
    return;
  }
  int top = header_draw(viewer, views, canvas);
  views[viewer->view]->draw(controller->states[viewer->view], viewer, canvas,
                            (struct rect){0, top, canvas->width, canvas->height - top - 1});
  draw_footer(controller, canvas);
  if (!controller->help) return;
  int furthest = keys_draw_help(viewer_bindings, place_of(controller), canvas, controller->help_scroll);
  controller->help_scroll = CLAMP(controller->help_scroll, 0, furthest);
}

static unsigned draw(void *data, struct canvas *canvas) {
  struct controller *controller = data;
  struct viewer *viewer = &controller->viewer;
  controller->width = canvas->width;
  if (viewer->output != viewer->trace) trace_refresh(viewer->output);
  trace_hold(viewer->trace);
  int64_t start_us = g_get_monotonic_time();
  if (viewer_live(viewer) && start_us >= controller->next_load_us) viewer->stale = true;
  bool loaded = prepare(controller);
  draw_all(controller, canvas);
  if (loaded) controller->next_load_us = start_us + (g_get_monotonic_time() - start_us) * LOAD_RATIO;
  trace_release(viewer->trace);
  if (viewer->paused || trace_recording(viewer->trace)->complete) return 0;
  return controller->growing ? LIVE_FRAME_MS : SILENT_FRAME_MS;
}

static void search(struct controller *controller, int step) {
  struct viewer *viewer = &controller->viewer;
  if (!controller->search)
    viewer_say(viewer, "Press / to search first.");
  else if (!views[viewer->view]->search(controller->states[viewer->view], viewer, controller->search, step))
    viewer_say(viewer, "Nothing here matches '%s'.", controller->search);
}

static void answer(struct controller *controller, int action) {
  g_autofree char *text = g_strstrip(g_strdup(controller->prompt.text->str));
  if (!*text) return;
  if (action == ACTION_GO) prompt_go(&controller->viewer, text);
  if (action == ACTION_SAVE) prompt_save(&controller->viewer, text);
  if (action != ACTION_SEARCH) return;
  g_free(controller->search);
  controller->search = g_steal_pointer(&text);
  search(controller, 1);
}

static void act(struct controller *controller, int action) {
  struct viewer *viewer = &controller->viewer;
  if (action == ACTION_HELP)
    controller->help = true;
  else if (action == ACTION_SEARCH || action == ACTION_GO || action == ACTION_SAVE)
    prompt_open(&controller->prompt, viewer, action);
  else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH)
    search(controller, action == ACTION_NEXT_MATCH ? 1 : -1);
  else if (!views[viewer->view]->act(controller->states[viewer->view], viewer, action))
    viewer_act(viewer, action);
}

// Any key but those that scroll it closes the help.
static void act_on_help(struct controller *controller, int action) {
  controller->help = action == MOTION_UP || action == MOTION_DOWN;
  controller->help_scroll = controller->help ? controller->help_scroll + (action == MOTION_UP ? -1 : 1) : 0;
}

// Keys may come several to a frame, and each must see what the one before it did.
static void begin_input(struct controller *controller) {
  g_clear_pointer(&controller->viewer.message, g_free);
  prepare(controller);
}

static bool on_key(void *data, int key) {
  struct controller *controller = data;
  begin_input(controller);
  int action = keys_action(viewer_bindings, place_of(controller), key);
  if (controller->prompt.action)
    answer(controller, prompt_key(&controller->prompt, key));
  else if (controller->help)
    act_on_help(controller, action);
  else if (action == ACTION_QUIT)
    return false;
  else if (action)
    act(controller, action);
  return true;
}

static bool on_mouse(void *data, struct mouse mouse) {
  struct controller *controller = data;
  struct viewer *viewer = &controller->viewer;
  if (controller->prompt.action) return true;
  begin_input(controller);
  if (controller->help)
    act_on_help(controller, mouse.kind == MOUSE_CLICK      ? 0
                            : mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP
                                                           : MOTION_DOWN);
  else if (mouse.kind == MOUSE_CLICK && mouse.y == HEADER_TABS_ROW)
    viewer_act(viewer, ACTION_TAB + (int)header_tab_at(views, mouse.x));
  else
    views[viewer->view]->mouse(controller->states[viewer->view], viewer, mouse);
  return true;
}

struct terminal_client controller_client(struct controller *controller) {
  return (struct terminal_client){controller, draw, on_key, on_mouse};
}
