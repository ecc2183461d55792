// Writing small traces, and reading what the reports say of them.
#pragma once

#include <jansson.h>

#include "tests/unit/trace_fixture.h"
#include "viewer/report/report.h"

#define MS(count) ((count)*NS_PER_MS)

static inline char *printed(void (*print)(struct trace *trace, struct range range, FILE *stream)) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  print(trace, ALL_TIME, stream);
  fclose(stream);
  return text;
}

// Takes the text, and gives it as one line with single spaces.
static inline char *unwrapped(char *text) {
  g_autofree char *lines = text;
  g_autoptr(GRegex) spaces = g_regex_new("\\s+", 0, 0, NULL);
  return g_regex_replace_literal(spaces, lines, -1, 0, " ", 0, NULL);
}

static inline void check_text(const char *words, bool wanted) {
  g_autofree char *text = unwrapped(printed(report_print_text));
  cr_assert((strstr(text, words) != NULL) == wanted, "%s: %s\nin: %s", wanted ? "lacks" : "says", words,
            text);
}

static inline void says(const char *words) {
  check_text(words, true);
}

static inline void never_says(const char *words) {
  check_text(words, false);
}

static inline json_t *first_of(json_t *report, const char *list, const char *key) {
  return json_object_get(json_array_get(json_object_get(report, list), 0), key);
}

static inline json_t *json_report(void) {
  g_autofree char *text = printed(report_print_json);
  return json_loads(text, JSON_REJECT_DUPLICATES, NULL);
}

static inline struct frame own_frame(const char *function, int line) {
  return (struct frame){
      FRAME_JS, true, function, "/srv/app.js", line, 1, .function_line = line / 10 * 10 + 1};
}

static inline struct frame package_frame(const char *function, const char *package) {
  return (struct frame){FRAME_JS, false, function, "/srv/node_modules/index.js", 3, 1, .package = package};
}

static inline struct frame runtime_frame(const char *function) {
  return (struct frame){FRAME_NATIVE, false, function, "/usr/bin/node"};
}

static inline struct frame awaiting(struct frame frame) {
  frame.awaiting = true;
  return frame;
}

// Innermost first.
#define STACK(...) \
  trace_write_stack(writer, (struct frame[]){__VA_ARGS__}, G_N_ELEMENTS(((struct frame[]){__VA_ARGS__})))

// Not yet written.
static inline struct episode stall_in(struct frame culprit, int64_t start_ms, int64_t length_ms) {
  return (struct episode){0,
                          EPISODE_STALL,
                          process.id,
                          loop.id,
                          MS(start_ms),
                          MS(length_ms),
                          .phase = PHASE_POLL,
                          .cause = "cpu",
                          .waiting = UNMEASURED,
                          .culprit = trace_write_frame(writer, &culprit),
                          .stack = STACK(culprit)};
}

static inline void write_episode(struct episode episode) {
  trace_write_episode(writer, &episode, NULL, 0);
}

// Ticks of 10 ms that are busy for `busy_ms` of it.
static inline void write_ticks(int64_t from_ms, int64_t to_ms, enum segment segment, int64_t busy_ms) {
  for (int64_t ms = from_ms; ms < to_ms; ms += 10) {
    struct tick tick = {MS(ms), {[SEGMENT_WAIT] = MS(10 - busy_ms)}, .lag_ns = MS(busy_ms), .iterations = 1};
    tick.segment_ns[segment] = MS(busy_ms);
    trace_write_tick(writer, loop.id, &tick);
  }
}

// Each stands for 10 ms.
static inline void write_samples(int count, struct profile_sample sample) {
  sample.weight_ns = MS(10);
  for (int i = 0; i < count; i++, sample.time_ns += 1000)
    trace_write_profile_sample(writer, loop.id, &sample);
}

static inline void write_stretch(enum stretch_kind kind, int64_t from_ms, int64_t to_ms) {
  trace_write_stretch(writer, &(struct stretch){0, kind, process.id, MS(from_ms), MS(to_ms), 0});
}

static inline void finish_at(int64_t ms) {
  commit(MS(ms));
  finish();
}
