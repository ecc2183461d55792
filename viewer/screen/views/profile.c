// Where a loop's busy time went during a stretch of the timeline: a table, and a flame graph.
#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"
#include "viewer/screen/views/cursor.h"
#include "viewer/screen/views/flame.h"
#include "viewer/screen/views/profile_tables.h"

enum { STRIP_ROWS = 3, FEW_SAMPLES = 30 };

// A terminal has few rows, and a real server's libraries would fill them all.
static const enum folding foldings[] = {FOLD_LIBRARIES, FOLD_RUNTIME, FOLD_NOTHING};

struct profile_state {
  struct profile_tables tables;
  enum grouping grouping;
  struct profile_filter filter;
  const struct frame *focus;  // the function that the flame graph begins at, or NULL
  int64_t mark_ns;            // or NO_CURSOR
  size_t unfolding;           // in `foldings`
  bool flame_only;
  int flame_level;
  struct rect strip;  // as last drawn

  // What was loaded.
  struct range range;
  int64_t samples, total_ns;
  const char *gap;  // with no samples: why the profile may be missing, or NULL
  struct flame *flame;
};

static void *open_profile(void) {
  struct profile_state *view = g_new(struct profile_state, 1);
  *view = (struct profile_state){
      .tables = profile_tables_new(), .mark_ns = NO_CURSOR, .flame_level = FLAME_BEST_LEVEL};
  return view;
}

static void close_profile(void *state) {
  struct profile_state *view = state;
  profile_tables_clear(&view->tables);
  flame_free(view->flame);
  g_free(view);
}

// All that the timeline has in view, or else from the mark to the cursor's column.
static struct range chosen_range(const struct profile_state *view, const struct viewer *viewer) {
  struct range range = grid_range(viewer->window.grid), extent = viewer->window.extent;
  if (view->mark_ns != NO_CURSOR) {
    range = cursor_range(viewer);
    range = (struct range){MIN(range.from_ns, view->mark_ns), MAX(range.to_ns, view->mark_ns)};
  }
  return (struct range){CLAMP(range.from_ns, extent.from_ns, extent.to_ns),
                        CLAMP(range.to_ns, extent.from_ns, extent.to_ns)};
}

static void load(void *state, struct viewer *viewer) {
  struct profile_state *view = state;
  struct trace *trace = viewer->trace;
  view->range = chosen_range(view, viewer);
  view->filter.loop = viewer->loop;
  g_autoptr(GArray) entries = trace_profile(trace, view->filter, view->range);
  g_auto(scoped_profile) profile = profile_sum(trace, entries);
  profile_tables_fill(&view->tables, &profile, entries, trace_process(trace, viewer_process(viewer)));
  view->samples = profile.samples;
  view->total_ns = profile.total_ns;
  view->gap =
      view->samples ? NULL : trace_coverage(trace, viewer_process(viewer), view->range).gap[ASPECT_PROFILE];
  // A function cannot be found among folded frames.
  size_t needed = !view->focus || view->focus->application ? 0 : view->focus->package ? 1 : 2;
  flame_free(view->flame);
  view->flame = flame_new();
  EACH (struct profile_entry, entry, entries)
    flame_add(view->flame, trace, entry->stack, foldings[MAX(view->unfolding, needed)], entry->weight_ns);
  if (view->focus) flame_focus(view->flame, view->focus);
}

// While it is live the range moves with each frame, and loading is paced for it.
static void follow_range(struct profile_state *view, struct viewer *viewer) {
  struct range range = chosen_range(view, viewer);
  if (!viewer_live(viewer) && (range.from_ns != view->range.from_ns || range.to_ns != view->range.to_ns))
    load(view, viewer);
}

static void draw_strip(struct profile_state *view, const struct viewer *viewer, struct canvas *canvas,
                       struct rect area) {
  view->strip = area;
  struct lanes *lanes = lanes_new(viewer->trace, viewer->loop, viewer->window.grid, viewer_cursor_ns(viewer));
  if (!lanes) return;
  lanes_draw_ruler(lanes, viewer->clock, canvas, (struct rect){area.x, area.y, area.width, 1});
  lanes_draw(lanes, (struct lane){LANE_STALLS, 0}, false, canvas,
             (struct rect){area.x, area.y + 1, area.width, 1});
  lanes_draw(lanes, (struct lane){LANE_BUSY, 0}, false, canvas,
             (struct rect){area.x, area.y + 2, area.width, 1});
  lanes_free(lanes);
  if (view->mark_ns == NO_CURSOR) return;
  struct rect plot = lanes_plot(area);
  int first = MAX(grid_column(viewer->window.grid, view->range.from_ns), 0);
  int last = MIN(grid_column(viewer->window.grid, view->range.to_ns - 1), plot.width - 1);
  canvas_emphasise(canvas, (struct rect){plot.x + first, area.y, last - first + 1, 1}, STYLE_REVERSE);
}

static char *describe_scope(const struct profile_state *view, const struct viewer *viewer) {
  int decimals = lanes_decimals(viewer->window.grid.width_ns);
  GString *text = g_string_new(NULL);
  g_autofree char *request = wording_request(trace_request(viewer->trace, view->filter.request));
  if (view->filter.request) g_string_append_printf(text, "%s, ", request ? request : "no request");
  if (view->filter.phases)
    g_string_append_printf(text, "%s phase, ",
                           wording_phase(trace_process(viewer->trace, viewer_process(viewer)),
                                         __builtin_ctz(view->filter.phases)));
  g_string_append_printf(text, "%s to %s", viewer_time(viewer, view->range.from_ns, decimals).text,
                         viewer_time(viewer, view->range.to_ns, decimals).text);
  if (view->samples)
    g_string_append_printf(text, ": ~%s busy, from %s%s", format_duration(view->total_ns).text,
                           view->samples < FEW_SAMPLES ? "only " : "",
                           format_counted(view->samples, "sample").text);
  return g_string_free(text, FALSE);
}

static void draw_none(const struct profile_state *view, struct canvas *canvas, struct rect area) {
  g_autofree char *text = view->gap ? g_strdup_printf("No samples here, because %s.", view->gap)
                          : view->filter.request || view->filter.phases
                              ? g_strdup("No such samples here. Esc shows all again.")
                              : g_strdup(
                                    "No samples here. A loop is sampled about a hundred times for each "
                                    "second that it is busy; - widens the stretch.");
  draw_paragraph(canvas, &area, area.height, COLOUR_PLAIN, text);
}

static void draw_flame(struct profile_state *view, struct canvas *canvas, struct rect area) {
  g_autofree char *focus = view->focus ? wording_function(view->focus) : NULL;
  g_autofree char *title = focus ? g_strdup_printf("flame graph of %s, ~%s", focus,
                                                   format_duration(flame_weight(view->flame)).text)
                                 : g_strdup("flame graph");
  flame_mark(view->flame, view->grouping == BY_FUNCTION ? profile_tables_function(&view->tables) : NULL,
             COLOUR_GOOD);
  flame_draw(view->flame, title, view->flame_only ? &view->flame_level : NULL, canvas, area);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct profile_state *view = state;
  follow_range(view, viewer);
  draw_strip(view, viewer, canvas, (struct rect){area.x, area.y, area.width, STRIP_ROWS});
  g_autofree char *scope = describe_scope(view, viewer);
  canvas_rule(canvas, area, STRIP_ROWS,
              (view->filter.request || view->filter.phases ? COLOUR_ACCENT : 0) | STYLE_BOLD, scope);
  area = (struct rect){area.x, area.y + STRIP_ROWS + 1, area.width, area.height - STRIP_ROWS - 1};
  if (!view->samples) {
    draw_none(view, canvas, area);
    return;
  }
  int rows = view->flame_only ? 0 : MAX(area.height * 2 / 5, 2);
  if (rows)
    table_draw(view->tables.tables[view->grouping], canvas, (struct rect){area.x, area.y, area.width, rows});
  draw_flame(view, canvas, (struct rect){area.x, area.y + rows, area.width, area.height - rows});
}

// A request or phase leads on to its functions.
static void narrow(struct profile_state *view, struct viewer *viewer) {
  int64_t id = table_selected(view->tables.tables[view->grouping]);
  if (view->grouping == BY_PACKAGE) {
    viewer_say(viewer, "Enter narrows to a function, a request or a phase; w shows those.");
    return;
  }
  const struct frame *function = profile_tables_function(&view->tables);
  if (view->grouping == BY_FUNCTION) view->focus = function == view->focus ? NULL : function;
  if (view->grouping == BY_REQUEST) view->filter.request = id;
  if (view->grouping == BY_PHASE && id) view->filter.phases = 1U << (id - 1);
  if (view->grouping != BY_FUNCTION) table_select(view->tables.tables[BY_FUNCTION], 0);
  view->grouping = BY_FUNCTION;
}

// False if there was nothing to undo.
static bool widen(struct profile_state *view) {
  if (view->flame_only)
    view->flame_only = false;
  else if (view->focus)
    view->focus = NULL;
  else if (view->filter.request || view->filter.phases)
    view->filter = (struct profile_filter){0};
  else if (view->mark_ns != NO_CURSOR)
    view->mark_ns = NO_CURSOR;
  else
    return false;
  return true;
}

// True if the action changes what must be loaded.
static bool choose(struct profile_state *view, struct viewer *viewer, int action) {
  if (action == ACTION_OPEN)
    narrow(view, viewer);
  else if (action == ACTION_FOLD)
    view->unfolding = (view->unfolding + 1) % G_N_ELEMENTS(foldings);
  else if (action == ACTION_MARK)
    view->mark_ns = view->mark_ns == NO_CURSOR ? MAX(cursor_range(viewer).from_ns, 0) : NO_CURSOR;
  else
    return action == ACTION_BACK && widen(view);
  return true;
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct profile_state *view = state;
  follow_range(view, viewer);
  if (choose(view, viewer, action)) {
    view->flame_level = FLAME_BEST_LEVEL;
    viewer->stale = true;
  } else if (action == ACTION_OTHER_TABLE) {
    view->grouping = (view->grouping + !view->flame_only) % GROUPINGS;
    view->flame_only = false;
  } else if (action == ACTION_FLAME) {
    view->flame_only = !view->flame_only;
  } else if (action < MOTION_COUNT && view->flame_only) {
    flame_scroll(&view->flame_level, view->flame, action);
  } else {
    return viewer_act_on_table(view->tables.tables[view->grouping], action);
  }
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct profile_state *view = state;
  if (rect_contains(view->strip, mouse.x, mouse.y))
    viewer_point(viewer, mouse);
  else if (mouse.kind != MOUSE_CLICK)
    act(view, viewer, mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP : MOTION_DOWN);
  else if (!view->flame_only && table_mouse(view->tables.tables[view->grouping], mouse))
    act(view, viewer, ACTION_OPEN);
}

static bool search(void *state, G_GNUC_UNUSED struct viewer *viewer, const char *text, int step) {
  struct profile_state *view = state;
  return table_search(view->tables.tables[view->grouping], text, step);
}

const struct view profile_view = {"Profile", open_profile, close_profile, load, draw, act, on_mouse, search};
