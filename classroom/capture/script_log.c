// Reads the log that preload.cjs writes.
#include <jansson.h>
#include <string.h>

#include "classroom/capture/capture.h"
#include "classroom/files.h"

struct log_reader {
  struct capture *capture;
  int64_t shift_ns;  // from the log's clock to the trace's
  int64_t running;   // the number of the step that is running, or 0
  int port;
  bool listening;
};

char *script_log_prepare(const char *folder, int64_t origin_ns, GError **error) {
  g_autofree char *path = g_build_filename(folder, "settings.json", NULL);
  g_autofree char *settings = g_strdup_printf(
      "{\"callbacks\": %d, \"resources\": %d, \"output_bytes\": %d, \"origin_ns\": \"%" G_GINT64_FORMAT "\"}",
      STEPS_MAX_CALLBACKS, CAPTURE_MAX_RESOURCES, STEPS_MAX_OUTPUT_BYTES, origin_ns);
  if (!g_file_set_contents_full(path, settings, -1, G_FILE_SET_CONTENTS_NONE, 0600, error)) return NULL;
  return learn_file_write("preload.cjs", folder, error);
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

static void on_listening(struct log_reader *reader, const json_t *record) {
  if (!reader->listening) reader->port = (int)number(record, "port", 0);
  reader->listening = true;
}

static void on_source(struct log_reader *reader, const json_t *record) {
  struct source_file source = {kept_text(reader, record, "path"), kept_text(reader, record, "text")};
  g_array_append_val(reader->capture->steps->sources, source);
}

static void on_queued(struct log_reader *reader, const json_t *record) {
  struct step *step =
      steps_add(reader->capture->steps, queue_named(text(record, "queue")), text(record, "name"));
  step->code = place_of(record);
  step->site =
      (struct place){.source = number(record, "site_source", 0), .line = number(record, "site_line", 0)};
  step->api = kept_text(reader, record, "api");
  step->delay_ms = number(record, "delay_ms", UNMEASURED);
  step->queued_ns = time_of(reader, record);
}

static void on_run(struct log_reader *reader, const json_t *record) {
  reader->running = number(record, "id", 0);
  struct step *step = step_numbered(reader, reader->running);
  if (step) step->start_ns = time_of(reader, record);
}

static void on_named(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, reader->running);
  if (!step || !text(record, "name")) return;
  step->name = kept_text(reader, record, "name");
  step->code = place_of(record);
}

static void on_cleared(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, number(record, "id", 0));
  // It is noticed only when the step that cleared it is known to be over, which may be much later.
  const struct step *running = step_numbered(reader, reader->running);
  if (step) step->cleared_ns = running ? running->start_ns : time_of(reader, record);
}

static void on_done(struct log_reader *reader, const json_t *record) {
  struct step *step = step_numbered(reader, reader->running);
  reader->running = 0;
  if (!step) return;
  step->end_ns = time_of(reader, record);
  capture_output(reader->capture, step, number(record, "output", 0));
}

static void on_threw(struct log_reader *reader, const json_t *record) {
  reader->capture->error = kept_text(reader, record, "message");
  reader->capture->last_place = place_of(record);
}

static void on_exited(struct log_reader *reader, const json_t *record) {
  reader->capture->called_exit = true;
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
    {"started", on_started}, {"listening", on_listening}, {"source", on_source},   {"queued", on_queued},
    {"run", on_run},         {"named", on_named},         {"cleared", on_cleared}, {"done", on_done},
    {"threw", on_threw},     {"exited", on_exited},       {"limit", on_limit},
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

bool script_log_listening(const char *folder, int *pid, int *port) {
  struct capture capture = {.steps = steps_new(), .output = ""};
  struct log_reader reader = {.capture = &capture};
  read_log(&reader, folder);
  steps_free(capture.steps);
  *pid = capture.pid;
  *port = reader.port;
  return reader.listening;
}

void script_log_read(struct capture *capture, const char *folder, int64_t origin_ns) {
  struct log_reader reader = {capture,
                              .shift_ns = origin_ns - trace_recording(capture->trace)->started_monotonic_ns};
  read_log(&reader, folder);
  struct step *unfinished = step_numbered(&reader, reader.running);
  if (unfinished) capture_output(capture, unfinished, INT64_MAX);
}
