// A show as JSON, and as a web page that holds the same JSON and steps through it.
#include <jansson.h>
#include <string.h>

#include "classroom/files.h"
#include "classroom/show/show.h"
#include "classroom/timeline.h"
#include "viewer/text.h"

// Text from the rest of the trace need not be UTF-8, which Jansson insists on.
static json_t *text_json(const char *text) {
  if (!text) return json_null();
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  return json_string(valid);
}

static json_t *measured(int64_t value) {
  return value == UNMEASURED ? json_null() : json_integer(value);
}

static json_t *place_json(struct place place) {
  if (!place.source) return json_null();
  return json_pack("{sI sI sI}", "source", (json_int_t)place.source - 1, "line", (json_int_t)place.line,
                   "last_line", (json_int_t)place.last_line);
}

static json_t *queues_json(const struct playback *playback, const struct scene *scene) {
  json_t *queues = json_object();
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++) {
    const struct waiting *waiting = &scene->queues[queue];
    if (!playback_has_queue(playback, queue)) continue;
    json_t *first = json_array();
    for (size_t i = 0; i < waiting->shown; i++) {
      g_autofree char *label = step_label(playback_step(playback, waiting->steps[i]));
      json_array_append_new(first,
                            json_pack("{sI ss}", "step", (json_int_t)waiting->steps[i], "name", label));
    }
    json_object_set_new(queues, queue_name(queue),
                        json_pack("{sI so}", "count", (json_int_t)waiting->total, "first", first));
  }
  return queues;
}

static json_t *pool_json(const struct playback *playback, const struct scene *scene) {
  if (!playback->workers) return json_null();
  json_t *workers = json_array();
  for (int i = 0; i < playback->workers; i++) json_array_append_new(workers, text_json(scene->workers[i]));
  return json_pack("{so si si}", "workers", workers, "queued", scene->work_queued, "finished",
                   scene->work_finished);
}

static json_t *step_json(const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  struct scene scene;
  playback_scene(playback, index, &scene);
  g_autofree char *why = playback_why(playback, index);
  return json_pack("{ss ss ss so so so so so so ss so so}", "name", step_title(step), "queue",
                   queue_name(step->queue), "phase", phase_name(step->phase), "tick", measured(step->tick),
                   "start_ns", measured(step->start_ns), "end_ns", measured(step->end_ns), "code",
                   place_json(step->code), "scheduled", place_json(step->site), "why", text_json(why),
                   "output", step->output, "waiting", queues_json(playback, &scene), "pool",
                   pool_json(playback, &scene));
}

static json_t *sources_json(const struct playback *playback) {
  json_t *sources = json_array();
  for (guint i = 0; i < playback->listings->len; i++) {
    const struct listing *listing = &g_array_index(playback->listings, struct listing, i);
    json_t *lines = json_array();
    for (int n = 0; n < listing->count; n++) json_array_append_new(lines, json_string(listing->lines[n]));
    json_array_append_new(sources, json_pack("{ss so}", "name", listing->name, "lines", lines));
  }
  return sources;
}

static json_t *timeline_json(const struct playback *playback, int64_t span_ns) {
  g_autoptr(GArray) lanes = timeline_lanes(playback, span_ns);
  json_t *timeline = json_array();
  for (guint i = 0; i < lanes->len; i++) {
    const struct timeline_lane *lane = &g_array_index(lanes, struct timeline_lane, i);
    json_t *columns = json_array();
    for (int n = 0; n < TIMELINE_COLUMNS; n++) {
      const char *doing = lane->pool ? "work" : phase_name(lane->phase[n]);
      bool seen = lane->busy[n] != UNMEASURED;
      json_array_append_new(columns, seen ? json_pack("{sf ss sb}", "busy", lane->busy[n], "in", doing,
                                                      "begins", lane->begins[n])
                                          : json_null());
    }
    json_array_append_new(timeline, json_pack("{ss so}", "name", lane->name, "columns", columns));
  }
  return timeline;
}

static json_t *run_json(const struct show *show, const struct show_run *run) {
  const struct playback *playback = run->playback;
  json_t *phases = json_array(), *steps = json_array();
  for (int i = 0; i < PHASE_COUNT; i++)
    json_array_append_new(phases, json_string(phase_name(playback_phase(playback, i))));
  for (size_t i = 0; i < playback->count; i++) json_array_append_new(steps, step_json(playback, i));
  json_t *timeline = show->timelines ? timeline_json(playback, show_span_ns(show)) : json_null();
  return json_pack("{so so so so so so so}", "label", text_json(run->label), "runtime",
                   text_json(playback->runtime), "phases", phases, "sources", sources_json(playback), "steps",
                   steps, "explanation", text_json(run->explanation), "timeline", timeline);
}

// The caller frees it with free().
static char *show_json(const struct show *show) {
  json_t *runs = json_array();
  for (size_t i = 0; i < show->run_count; i++) json_array_append_new(runs, run_json(show, &show->runs[i]));
  json_t *whole = json_pack("{so so so so so ss}", "title", text_json(show->title), "question",
                            text_json(show->question), "runs", runs, "moral", text_json(show->moral), "note",
                            text_json(show->note), "span", format_duration(show_span_ns(show)).text);
  char *text = json_dumps(whole, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(3));
  json_decref(whole);
  return text;
}

void show_write_json(const struct show *show, FILE *stream) {
  char *json = show_json(show);
  fprintf(stream, "%s\n", json);
  free(json);
}

void show_write_html(const struct show *show, FILE *stream) {
  char *json = show_json(show);
  fprintf(stream, "%s<script type=\"application/json\" id=\"show\">", learn_file("page.html"));
  // Without a '<', nothing in the data can end its element.
  for (const char *next = json; *next; next++) *next == '<' ? fputs("\\u003c", stream) : fputc(*next, stream);
  fprintf(stream, "</script>\n<script>\n%s</script>\n", learn_file("page.js"));
  free(json);
}
