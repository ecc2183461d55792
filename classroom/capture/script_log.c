// Reads the log that preload.cjs writes.
#include <jansson.h>
#include <string.h>

#include "classroom/capture/capture.h"
#include "classroom/embedded.h"
#include "viewer/json.h"

struct log_reader {
  struct capture *capture;
  int64_t shift_ns;  // from the log's clock to the trace's
};

char *script_log_prepare(const char *folder, int64_t origin_ns, GError **error) {
  struct json json = json_begin(NULL);
  g_autofree char *origin = g_strdup_printf("%" G_GINT64_FORMAT, origin_ns);
  json_open(&json, NULL, '{');
  json_whole(&json, "callbacks", STEPS_MAX_CALLBACKS);
  json_whole(&json, "resources", CAPTURE_MAX_RESOURCES);
  json_whole(&json, "output_bytes", STEPS_MAX_OUTPUT_BYTES);
  json_whole(&json, "moments", STEPS_MAX_MOMENTS);
  json_text(&json, "origin_ns", origin);  // too large for a JavaScript number
  json_close(&json, '}');
  g_autofree char *settings = json_end(&json), *path = g_build_filename(folder, "settings.json", NULL);
  if (!g_file_set_contents_full(path, settings, -1, G_FILE_SET_CONTENTS_NONE, 0600, error)) return NULL;
  return embedded_folder_write("capture/preload", folder, error)
             ? g_build_filename(folder, "preload.cjs", NULL)
             : NULL;
}

static int64_t number(const json_t *record, const char *key, int64_t otherwise) {
  const json_t *value = json_object_get(record, key);
  return json_is_number(value) ? (int64_t)json_number_value(value) : otherwise;
}

static const char *text(const json_t *record, const char *key) {
  return json_string_value(json_object_get(record, key));
}

static const char *kept_text(struct log_reader *reader, const json_t *record, const char *key) {
  return steps_keep(reader->capture->steps, text(record, key), -1);
}

static int64_t time_of(const struct log_reader *reader, const json_t *record) {
  return MAX(number(record, "time", 0) + reader->shift_ns, 0);
}

static struct place place_of(const json_t *record) {
  return (struct place){number(record, "source", 0), number(record, "line", 0),
                        number(record, "last_line", 0)};
}

static struct step *step_numbered(const struct log_reader *reader, int64_t id) {
  const struct steps *steps = reader->capture->steps;
  return id >= 1 && id <= steps->list->len ? steps_at(steps, (size_t)id - 1) : NULL;
}

static void on_started(struct log_reader *reader, const json_t *record) {
  reader->capture->pid = (int32_t)number(record, "pid", 0);
  reader->capture->loading_ns = time_of(reader, record);
}

static void on_moment(struct log_reader *reader, const json_t *record) {
  struct moment moment = {moment_kind_named(text(record, "kind")), time_of(reader, record), place_of(record),
                          kept_text(reader, record, "stack"), number(record, "output", 0)};
  g_array_append_val(reader->capture->steps->moments, moment);
}

static void on_awaiting(struct log_reader *reader, const json_t *record) {
  reader->capture->top_await = place_of(record);
}

static void on_source(struct log_reader *reader, const json_t *record) {
  struct source_file source = {kept_text(reader, record, "path"), kept_text(reader, record, "text")};
  g_array_append_val(reader->capture->steps->sources, source);
}

static void describe(struct log_reader *reader, struct step *step, const json_t *record) {
  if (text(record, "name")) step->name = kept_text(reader, record, "name");
  step->trigger = trigger_named(text(record, "trigger"));
  step->detail = kept_text(reader, record, "detail");
  step->code = place_of(record);
  step->site =
      (struct place){.source = number(record, "site_source", 0), .line = number(record, "site_line", 0)};
  step->api = kept_text(reader, record, "api");
}

static void on_queued(struct log_reader *reader, const json_t *record) {
  struct step *step = steps_add(reader->capture->steps, queue_named(text(record, "queue")), NULL);
  describe(reader, step, record);
  step->handle = number(record, "handle", UNMEASURED);
  step->housekeeping = json_is_true(json_object_get(record, "housekeeping"));
  step->delay_ms = number(record, "delay_ms", UNMEASURED);
  step->queued_ns = time_of(reader, record);
}

static void on_run(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, number(record, "id", 0));
  if (!step) return;
  step->start_ns = time_of(reader, record);
  step->due_ms = number(record, "due_ms", UNMEASURED);
}

static void on_named(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, number(record, "id", 0));
  if (!step) return;
  describe(reader, step, record);
  step->housekeeping = false;
}

static void on_cleared(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, number(record, "id", 0));
  if (step) step->cleared_ns = time_of(reader, record);
}

static void on_done(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, number(record, "id", 0));
  if (!step) return;
  step->end_ns = time_of(reader, record);
  capture_output(reader->capture, step, number(record, "output", 0));
}

static void on_threw(struct log_reader *reader, const json_t *record) {
  reader->capture->error = kept_text(reader, record, "message");
  reader->capture->rejection = json_is_true(json_object_get(record, "rejection"));
  reader->capture->last_place = place_of(record);
  reader->capture->cut_short_ns = time_of(reader, record);
}

static void on_exited(struct log_reader *reader, const json_t *record) {
  if (reader->capture->error) return;  // Node itself exits after one
  reader->capture->called_exit = true;
  reader->capture->cut_short_ns = time_of(reader, record);
  reader->capture->last_place = place_of(record);
}

static void on_limit(struct log_reader *reader, const json_t *record) {
  const char *limit = text(record, "limit");
  reader->capture->stop = g_strcmp0(limit, "output") == 0      ? STOP_OUTPUT
                          : g_strcmp0(limit, "resources") == 0 ? STOP_RESOURCES
                                                               : STOP_CALLBACKS;
}

static const struct {
  const char *type;
  void (*read)(struct log_reader *reader, const json_t *record);
} record_types[] = {
    {"started", on_started}, {"moment", on_moment}, {"awaiting", on_awaiting}, {"source", on_source},
    {"queued", on_queued},   {"run", on_run},       {"named", on_named},       {"cleared", on_cleared},
    {"done", on_done},       {"threw", on_threw},   {"exited", on_exited},     {"limit", on_limit},
};

static void read_log(struct log_reader *reader, const char *folder) {
  g_autofree char *path = g_build_filename(folder, "log", NULL);
  g_autofree char *log = NULL;
  if (!g_file_get_contents(path, &log, NULL, NULL)) return;
  for (char *rest = log, *line; (line = strsep(&rest, "\n"));) {
    json_t *record = json_loads(line, JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(record_types); i++)
      if (g_strcmp0(text(record, "type"), record_types[i].type) == 0) record_types[i].read(reader, record);
    json_decref(record);
  }
}

void script_log_read(struct capture *capture, const char *folder, int64_t origin_ns) {
  struct log_reader reader = {capture,
                              .shift_ns = origin_ns - trace_recording(capture->trace)->started_monotonic_ns};
  read_log(&reader, folder);
  size_t ran = steps_sort(capture->steps);
  struct step *last = ran ? steps_at(capture->steps, ran - 1) : NULL;
  if (last && last->end_ns == UNMEASURED) capture_output(capture, last, INT64_MAX);
}
