// What the chosen loop was last seen to hold, under its process's latest vitals.
#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"

enum { BY_KIND = 0, SUMMARY_ROWS = 3 };

static const struct table_column columns[] = {
    {"KIND", false, 0},  {"COUNT", true, 0},  {"WHAT", false, 0},  {"WAITING", true, 70},
    {"UNSENT", true, 0}, {"SILENT", true, 0}, {"DELAY", true, 70}, {0},
};

struct handles {
  struct table *table;
  int64_t seen_ns;
  GString *summary;
};

static void *open_handles(void) {
  struct handles *handles = g_new(struct handles, 1);
  *handles = (struct handles){table_new(columns, BY_KIND), UNMEASURED, g_string_new(NULL)};
  return handles;
}

static void close_handles(void *state) {
  struct handles *handles = state;
  table_free(handles->table);
  g_string_free(handles->summary, TRUE);
  g_free(handles);
}

static void add_handle(struct table *table, struct trace *trace, const struct handle *handle) {
  const struct frame *callback = trace_frame(trace, handle->callback);
  g_autofree char *function = callback ? wording_frame(callback, true) : NULL;
  const char *what = function ? function : handle->name ? handle->name : "";
  table_add_row(table, ((int64_t)g_str_hash(what) << 3 | handle->kind) + 1,
                handle->waiting > 0 ? COLOUR_WARNING : COLOUR_PLAIN);
  table_add_number(table, -(double)handle->kind,
                   handle->repeats ? "interval" : handle_kind_name(handle->kind));
  describe_count_cell(table, handle->count);
  table_add_text(table, what);
  describe_count_cell(table, handle->waiting);
  table_add_number(table, (double)handle->unsent_bytes, format_size(handle->unsent_bytes).text);
  describe_duration_cell(table, handle->silent_ns);
  describe_duration_cell(table, handle->period_ns);
}

static void append_use(GString *text, const char *name, struct figure used, struct figure limit) {
  if (!*used.text) return;
  g_string_append_printf(text, "%s%s %s%s%s.", text->len ? " " : "", name, used.text,
                         *limit.text ? " of " : "", limit.text);
}

static void summarise(GString *text, const struct viewer *viewer) {
  struct vitals vitals;
  trace_latest_vitals(viewer->trace, viewer_process(viewer), &vitals);
  const int64_t *value = vitals.value;
  g_string_truncate(text, 0);
  append_use(text, "Memory", format_size(value[VITAL_RESIDENT_BYTES]),
             format_size(value[VITAL_MEMORY_LIMIT_BYTES]));
  append_use(text, "Heap", format_size(value[VITAL_HEAP_BYTES]), format_size(value[VITAL_HEAP_LIMIT_BYTES]));
  append_use(text, "Descriptors", format_count(value[VITAL_DESCRIPTORS]),
             format_count(value[VITAL_DESCRIPTOR_LIMIT]));
  const struct loop_status *status = trace_loop(viewer->trace, viewer->loop);
  if (status && status->loop.handles)
    g_string_append_printf(text, "%sKept alive by %s.", text->len ? "\n" : "", status->loop.handles);
}

static void load(void *state, struct viewer *viewer) {
  struct handles *handles = state;
  g_autoptr(GArray) list = trace_handles(viewer->trace, viewer->loop, &handles->seen_ns);
  table_clear(handles->table);
  EACH (struct handle, handle, list) add_handle(handles->table, viewer->trace, handle);
  summarise(handles->summary, viewer);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct handles *handles = state;
  draw_paragraph(canvas, &area, SUMMARY_ROWS, COLOUR_PLAIN, handles->summary->str);
  bool seen = handles->seen_ns != UNMEASURED;
  g_autofree char *title = g_strconcat("handles", seen ? ", as last seen at " : NULL,
                                       viewer_time(viewer, handles->seen_ns, 1).text, NULL);
  canvas_rule(canvas, area, 0, STYLE_BOLD, title);
  area.y++, area.height--;
  if (table_row_count(handles->table))
    table_draw(handles->table, canvas, area);
  else
    draw_paragraph(
        canvas, &area, 2, COLOUR_FAINT,
        seen ? "No listener, connection, child or timer was found." : "This loop's handles were not read.");
}

static bool act(void *state, G_GNUC_UNUSED struct viewer *viewer, int action) {
  return viewer_act_on_table(((struct handles *)state)->table, action);
}

static void on_mouse(void *state, G_GNUC_UNUSED struct viewer *viewer, struct mouse mouse) {
  table_mouse(((struct handles *)state)->table, mouse);
}

static bool search(void *state, G_GNUC_UNUSED struct viewer *viewer, const char *text, int step) {
  return table_search(((struct handles *)state)->table, text, step);
}

const struct view handles_view = {"Handles", open_handles, close_handles, load, draw, act, on_mouse, search};
