#include "viewer/screen/header.h"

#include "trace/each.h"
#include "viewer/screen/describe.h"

enum { TAB_PADDING = 4, RECENT_COLUMNS = 10 };
#define RECENT_COLUMN_NS (100 * NS_PER_MS)

static void draw_state(const struct viewer *viewer, struct pen *pen) {
  const struct recording *recording = trace_recording(viewer->trace);
  if (recording->target_cost_ns != UNMEASURED && recording->duration_ns > 0) {
    double cost = (double)recording->target_cost_ns / (double)recording->duration_ns;
    g_autofree char *text = g_strdup_printf(" cost %s ", format_percent(cost).text);
    pen_right(pen, COLOUR_PLAIN, text);
  }
  g_autofree char *length = g_strdup_printf(" %s ", format_offset(recording->duration_ns, 0).text);
  pen_right(pen, COLOUR_PLAIN, length);
  if (recording->complete)
    pen_right(pen, STYLE_BOLD, "  ■ ended");
  else if (!trace_growing(viewer->trace))
    pen_right(pen, COLOUR_WARNING | STYLE_BOLD, "  × incomplete");
  else if (viewer->paused)
    pen_right(pen, COLOUR_WARNING | STYLE_BOLD, "  ○ paused");
  else
    pen_right(pen, COLOUR_GOOD | STYLE_BOLD, "  ● live");
}

static void draw_title(const struct viewer *viewer, struct pen pen) {
  pen_text(&pen, COLOUR_ACCENT | STYLE_BOLD, " loopscope  ");
  draw_state(viewer, &pen);
  size_t count;
  const struct loop_status *loops = trace_loops(viewer->trace, &count);
  const struct loop_status *status = trace_loop(viewer->trace, viewer->loop);
  if (!status) {
    pen_text(&pen, STYLE_BOLD, trace_recording(viewer->trace)->target);
    return;
  }
  const struct process *process = status->process;
  g_autofree char *name = wording_loop(viewer->trace, status->loop.process, status->loop.id);
  g_autofree char *place =
      count > 1 ? g_strdup_printf("%s (%td/%zu)", name, status - loops + 1, count) : g_strdup(name);
  // A process with no name is known by its command.
  if (!process->name) {
    struct pen command = pen;
    command.end -= MIN(canvas_text_width(place) + 2, pen_room(&pen) * 3 / 4);
    pen_text(&command, STYLE_BOLD, process->command);
    pen.x = command.x + 2;
  }
  pen_text(&pen, process->name ? STYLE_BOLD : COLOUR_PLAIN, place);
  const char *const extras[] = {process->runtime, process->name ? process->command : NULL};
  for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
    if (extras[i] && pen_room(&pen) > canvas_text_width(extras[i]) + 2)
      pen_format(&pen, COLOUR_FAINT, "  %s", extras[i]);
}

static void draw_figure(struct pen *pen, const char *before, int style, const char *figure,
                        const char *after) {
  if (!*figure) return;
  pen_text(pen, COLOUR_FAINT, before);
  pen_text(pen, style | STYLE_BOLD, figure);
  pen_text(pen, COLOUR_FAINT, after);
  pen->x += 2;
}

// The last second of a loop that is running, and otherwise its whole life.
static struct loop_totals recent_totals(const struct viewer *viewer, const struct loop_status *status) {
  if (!trace_growing(viewer->trace) || status->loop.end_ns != UNMEASURED) return status->totals;
  int64_t last = viewer->window.extent.to_ns / RECENT_COLUMN_NS;
  struct grid grid = {(last + 1 - RECENT_COLUMNS) * RECENT_COLUMN_NS, RECENT_COLUMN_NS, RECENT_COLUMNS};
  struct loop_column columns[RECENT_COLUMNS];
  trace_loop_columns(viewer->trace, status->loop.id, grid, columns);
  struct loop_totals totals = {0};
  for (int i = 0; i < RECENT_COLUMNS; i++) {
    totals.ticks += columns[i].ticks;
    totals.state_ns[PHASE_WAIT] += columns[i].state_ns[PHASE_WAIT];
    for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) totals.busy_ns += columns[i].state_ns[phase];
  }
  return totals;
}

static void draw_pool(const struct viewer *viewer, const struct pool_status *pool, struct pen *pen) {
  if (!pool) return;
  bool now = trace_growing(viewer->trace) && pool->now.queued != UNMEASURED;
  int32_t queued = now ? pool->now.queued : pool->max_queued;
  g_autofree char *use =
      now ? g_strdup_printf("%d/%d", pool->now.running, pool->workers) : g_strdup_printf("%d", pool->workers);
  draw_figure(pen, now ? "pool " : "pool of ", COLOUR_PLAIN, use, "");
  if (queued > 0)
    draw_figure(pen, "", now ? COLOUR_WARNING : COLOUR_PLAIN, format_count(queued).text,
                now ? " queued" : " queued at most");
}

// The share of a range that lies in a process's stretches of one kind.
static double stretch_share(const struct viewer *viewer, int64_t process, enum stretch_kind kind,
                            struct range range) {
  g_autoptr(GArray) stretches = trace_stretches(viewer->trace, range);
  double total_ns = 0;
  EACH (const struct stretch, stretch, stretches) {
    if (stretch->kind != kind || (stretch->process && stretch->process != process)) continue;
    total_ns += (double)(MIN(stretch->end_ns, range.to_ns) - MAX(stretch->start_ns, range.from_ns));
  }
  return MIN(total_ns / (double)MAX(range.to_ns - range.from_ns, 1), 1);
}

static void draw_figures(const struct viewer *viewer, struct pen pen) {
  const struct loop_status *status = trace_loop(viewer->trace, viewer->loop);
  if (!status) return;
  pen.x++;
  struct loop_totals recent = recent_totals(viewer, status);
  double observed_ns = (double)recent.busy_ns + (double)recent.state_ns[PHASE_WAIT];
  bool watched = stretch_share(viewer, status->loop.process, STRETCH_WATCHED, viewer->window.extent) > 0;
  if (observed_ns > 0) {
    draw_figure(&pen, watched ? "busy ~" : "busy ", COLOUR_PLAIN,
                format_percent((double)recent.busy_ns / observed_ns).text, "");
    draw_figure(&pen, status->loop.ticks_estimated || watched ? "~" : "", COLOUR_PLAIN,
                format_count(describe_rate(recent.ticks, observed_ns)).text, " ticks/s");
  }
  draw_figure(&pen, watched ? "lag p99 ~" : "lag p99 ", COLOUR_PLAIN,
              format_duration(status->totals.lag_ns.p99).text, "");
  int64_t stalls = trace_stall_count(viewer->trace, viewer->loop);
  draw_figure(&pen, "", stalls ? COLOUR_STALL : COLOUR_PLAIN, format_count(stalls).text,
              stalls == 1 ? " stall" : " stalls");
  draw_pool(viewer, trace_pool(viewer->trace, status->loop.process), &pen);
}

static void add_notice(GString *notices, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_notice(GString *notices, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (notices->len) g_string_append(notices, "; ");
  g_string_append_vprintf(notices, format, arguments);
  va_end(arguments);
}

// What the reader must know before trusting the picture, gravest first.
static char *list_notices(const struct viewer *viewer) {
  const struct recording *recording = trace_recording(viewer->trace);
  const struct loop_status *status = trace_loop(viewer->trace, viewer->loop);
  struct range extent = viewer->window.extent;
  GString *notices = g_string_new(NULL);
  if (trace_damage(viewer->trace)) add_notice(notices, "partial view: %s", trace_damage(viewer->trace));
  if (recording->ending)
    add_notice(notices, "%s", recording->ending);
  else if (!recording->complete && !trace_growing(viewer->trace))
    add_notice(notices, "the recorder stopped without finishing");
  if (recording->lost_events > 0)
    add_notice(notices, "%s events lost", format_count(recording->lost_events).text);
  double sampled = stretch_share(viewer, viewer_process(viewer), STRETCH_SAMPLED, extent);
  if (sampled > 0) add_notice(notices, "%s sampled", format_percent(sampled).text);
  double watched = stretch_share(viewer, viewer_process(viewer), STRETCH_WATCHED, extent);
  if (watched > 0) add_notice(notices, "%s watched (~ marks estimates)", format_percent(watched).text);
  if (extent.from_ns > 0)
    add_notice(notices, "reaches back %s", format_duration(extent.to_ns - extent.from_ns).text);

  if (status && status->process->note) add_notice(notices, "%s", status->process->note);
  return g_string_free(notices, FALSE);
}

enum view_id header_tab_at(const struct view *const *views, int x) {
  enum view_id view = 0;
  while (view < VIEW_TABS && (x -= canvas_text_width(views[view]->title) + TAB_PADDING) >= 0) view++;
  return view;
}

int header_draw(const struct viewer *viewer, const struct view *const *views, struct canvas *canvas) {
  struct rect all = canvas_bounds(canvas);
  draw_title(viewer, canvas_pen(canvas, all, 0));
  draw_figures(viewer, canvas_pen(canvas, all, 1));
  struct pen pen = canvas_pen(canvas, all, HEADER_TABS_ROW);
  enum view_id current = viewer->view == VIEW_STACK ? viewer->beneath : viewer->view;
  for (enum view_id view = 0; view < VIEW_TABS; view++) {
    int chosen = COLOUR_ACCENT | STYLE_REVERSE | STYLE_BOLD;
    pen_format(&pen, view == current ? chosen : COLOUR_FAINT, " %d ", view + 1);
    pen_format(&pen, view == current ? chosen : COLOUR_PLAIN, "%s ", views[view]->title);
  }
  g_autofree char *notices = list_notices(viewer);
  pen.end--;
  static const char whole[] = "reaches back to the start";
  if (viewer->options->temporary && !viewer->window.extent.from_ns && !*notices &&
      pen_room(&pen) >= (int)sizeof whole)
    pen_right(&pen, COLOUR_FAINT, whole);
  if (!*notices || canvas_text_width(notices) < pen_room(&pen)) {
    pen_right(&pen, COLOUR_WARNING, notices);
    return HEADER_TABS_ROW + 1;
  }
  struct rect below = {1, HEADER_TABS_ROW + 1, all.width - 2, all.height >= 30 ? 2 : 1};
  int rows = canvas_paragraph(canvas, below, COLOUR_WARNING, notices);
  return below.y + MIN(rows, below.height);
}
