// A show as JSON, for the handout and for other tools.
#include "viewer/json.h"

#include <string.h>

#include "classroom/playback/reasons.h"
#include "classroom/playback/timeline.h"
#include "classroom/show/show.h"
#include "viewer/text.h"

static void write_place(struct json *json, const char *key, struct place place) {
  if (!place.source) return json_text(json, key, NULL);
  json_open(json, key, '{');
  json_whole(json, "source", place.source - 1);
  json_whole(json, "line", place.line);
  json_whole(json, "last_line", place.last_line);
  json_close(json, '}');
}

static void write_queues(struct json *json, const char *key, const struct playback *playback,
                         const struct scene *scene) {
  json_open(json, key, '{');
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++) {
    const struct waiting *waiting = &scene->queues[queue];
    if (!playback_has_queue(playback, queue)) continue;
    json_open(json, queue_name(queue), '{');
    json_whole(json, "count", (int64_t)waiting->total);
    json_open(json, "first", '[');
    for (size_t i = 0; i < waiting->shown; i++) {
      json_open(json, NULL, '{');
      json_whole(json, "step", (int64_t)waiting->steps[i]);
      json_text(json, "name", playback->notes[waiting->steps[i]].label);
      if (playback_step(playback, waiting->steps[i])->housekeeping) json_flag(json, "housekeeping", true);
      json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
  }
  json_close(json, '}');
}

static void write_pool(struct json *json, const struct playback *playback, const struct scene *scene) {
  if (!playback->workers) return json_text(json, "pool", NULL);
  json_open(json, "pool", '{');
  json_open(json, "workers", '[');
  for (int i = 0; i < playback->workers; i++) json_text(json, NULL, scene->workers[i]);
  json_close(json, ']');
  json_whole(json, "queued", scene->work_queued);
  json_whole(json, "finished", scene->work_finished);
  json_close(json, '}');
}

// A scene is left out if it is the same as *last, which it then replaces.
static void write_scene(struct json *json, const struct playback *playback, struct position position,
                        struct scene *last) {
  struct scene scene;
  scene_at(playback, position, &scene);
  if (last && memcmp(&scene, last, sizeof scene) == 0) return;
  if (last) *last = scene;
  write_queues(json, "waiting", playback, &scene);
  write_pool(json, playback, &scene);
  if (!playback->has_housekeeping) return;
  position.hiding = true;
  scene_at(playback, position, &scene);
  write_queues(json, "waiting_without_housekeeping", playback, &scene);
}

static void write_moments(struct json *json, const struct playback *playback, size_t index) {
  const struct step_notes *notes = &playback->notes[index];
  struct scene last = {.work_queued = UNMEASURED};
  json_open(json, "moments", '[');
  for (size_t i = 0; i < notes->moment_count; i++) {
    const struct moment *moment = &notes->moments[i];
    g_autofree char *why = reason_for_moment(moment, i == 0);
    g_auto(GStrv) calls = g_strsplit(moment->stack, "\n", -1);
    json_open(json, NULL, '{');
    json_text(json, "kind", moment_kind_name(moment->kind));
    write_place(json, "code", moment->place);
    json_open(json, "stack", '[');
    for (char **call = calls; *call; call++) json_text(json, NULL, *call);
    json_close(json, ']');
    json_text(json, "why", why);
    json_whole(json, "characters_printed",
               g_utf8_strlen(playback_step(playback, index)->output,
                             (gssize)playback_printed(playback, index, moment)));
    write_scene(json, playback, (struct position){index, moment, false}, &last);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_step(struct json *json, const struct playback *playback, size_t index) {
  const struct step *step = playback_step(playback, index);
  g_autofree char *why = reason_for_step(playback, index), *held = step_held(step);
  json_open(json, NULL, '{');
  json_text(json, "name", step->queue >= QUEUE_EXIT ? queue_name(step->queue) : step->name);
  json_text(json, "title", playback->notes[index].title);
  json_text(json, "queue", queue_name(step->queue));
  json_text(json, "trigger", step->trigger ? trigger_name(step->trigger) : NULL);
  json_flag(json, "housekeeping", step->housekeeping);
  json_text(json, "phase", phase_name(step->phase));
  json_measure(json, "tick", step->tick);
  json_measure(json, "start_ns", step->start_ns);
  json_measure(json, "end_ns", step->end_ns);
  json_text(json, "held", held);
  write_place(json, "code", step->code);
  write_place(json, "scheduled", step->site);
  json_text(json, "why", why);
  json_text(json, "output", step->output);
  write_scene(json, playback, (struct position){.step = index}, NULL);
  write_moments(json, playback, index);
  json_close(json, '}');
}

static void write_sources(struct json *json, const struct playback *playback) {
  json_open(json, "sources", '[');
  for (guint i = 0; i < playback->listings->len; i++) {
    const struct listing *listing = &g_array_index(playback->listings, struct listing, i);
    json_open(json, NULL, '{');
    json_text(json, "name", listing->name);
    json_open(json, "lines", '[');
    for (int n = 0; n < listing->count; n++) json_text(json, NULL, listing->lines[n]);
    json_close(json, ']');
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_column(struct json *json, const struct timeline_lane *lane, int column) {
  if (lane->busy[column] == UNMEASURED) return json_text(json, NULL, NULL);
  json_open(json, NULL, '{');
  json_share(json, "busy", lane->busy[column]);
  json_text(json, "in", lane->pool ? "work" : phase_name(lane->phase[column]));
  json_flag(json, "begins", lane->begins[column]);
  json_close(json, '}');
}

static void write_timeline(struct json *json, const struct show *show, const struct playback *playback) {
  if (!show->timelines) return json_text(json, "timeline", NULL);
  g_autoptr(GArray) lanes = timeline_lanes(playback, show_span_ns(show));
  json_open(json, "timeline", '[');
  for (guint i = 0; i < lanes->len; i++) {
    const struct timeline_lane *lane = &g_array_index(lanes, struct timeline_lane, i);
    json_open(json, NULL, '{');
    json_text(json, "name", lane->name);
    json_open(json, "columns", '[');
    for (int column = 0; column < TIMELINE_COLUMNS; column++) write_column(json, lane, column);
    json_close(json, ']');
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void write_run(struct json *json, const struct show *show, const struct show_run *run) {
  const struct playback *playback = run->playback;
  json_open(json, NULL, '{');
  json_text(json, "label", run->label);
  json_text(json, "runtime", playback->runtime);
  json_open(json, "phases", '[');
  for (int i = 0; i < PHASE_COUNT; i++) json_text(json, NULL, phase_name(playback_phase(playback, i)));
  json_close(json, ']');
  write_sources(json, playback);
  json_open(json, "steps", '[');
  for (size_t i = 0; i < playback->count; i++) write_step(json, playback, i);
  json_close(json, ']');
  json_text(json, "explanation", run->explanation);
  write_timeline(json, show, playback);
  json_close(json, '}');
}

char *show_json(const struct show *show) {
  struct json json = json_begin(NULL);
  json_open(&json, NULL, '{');
  json_text(&json, "title", show->title);
  json_text(&json, "question", show->question);
  json_open(&json, "runs", '[');
  for (size_t i = 0; i < show->run_count; i++) write_run(&json, show, &show->runs[i]);
  json_close(&json, ']');
  json_text(&json, "moral", show->moral);
  json_text(&json, "note", show->note);
  json_text(&json, "span", format_duration(show_span_ns(show)).text);
  json_flag(&json, "lines", show->lines);
  json_flag(&json, "hiding", show->hiding);
  json_close(&json, '}');
  return json_end(&json);
}

void show_write_json(const struct show *show, FILE *stream) {
  g_autofree char *json = show_json(show);
  fprintf(stream, "%s\n", json);
}
