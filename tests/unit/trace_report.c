#include <jansson.h>

#include "tests/unit/trace_fixture.h"
#include "viewer/report/report.h"

TestSuite(trace_report, .fini = end);

static char *printed(void (*print)(struct trace *trace, struct range range, FILE *stream)) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  print(trace, ALL_TIME, stream);
  fclose(stream);
  return text;
}

static json_t *first_of(json_t *report, const char *list, const char *key) {
  return json_object_get(json_array_get(json_object_get(report, list), 0), key);
}

static json_t *json_report(void) {
  g_autofree char *text = printed(report_print_json);
  return json_loads(text, JSON_REJECT_DUPLICATES, NULL);
}

static struct episode write_stall(const char *function, int line, const char *detail, int64_t ms) {
  struct frame frame = {FRAME_JS, true, function, "/srv/app.js", line, 1};
  struct episode stall = {0,
                          EPISODE_STALL,
                          process.id,
                          loop.id,
                          0,
                          ms * NS_PER_MS,
                          .phase = PHASE_CHECK,
                          .cause = "cpu",
                          .detail = detail,
                          .culprit = trace_write_frame(writer, &frame),
                          .stack = trace_write_stack(writer, &frame, 1)};
  trace_write_episode(writer, &stall, NULL, 0);
  return stall;
}

Test(trace_report, findings_group_by_function_and_show_what_carries_most_time) {
  begin();
  write_stall("small", 1, "a", 400);
  int64_t longest = write_stall("large", 10, "rare", 300).id;
  for (int i = 0; i < 4; i++) write_stall("large", 12, "usual", 100);
  trace_write_episode(writer, &(struct episode){0, EPISODE_STARTUP, process.id, loop.id, 0, NS_PER_S}, NULL,
                      0);
  commit(NS_PER_S);
  g_autoptr(GArray) findings = trace_findings(trace, ALL_TIME);
  const struct finding *worst = (struct finding *)findings->data;
  cr_assert(findings->len == 2 && worst->count == 5 && worst->total_ns == 700 * NS_PER_MS &&
            worst->worst == longest);
  cr_assert(trace_frame(trace, worst->culprit)->line == 12 && g_str_equal(worst->detail, "usual"));
  g_autofree char *line = report_episode_line(trace, longest), *text = report_episode_json(trace, longest);
  cr_assert(
      g_str_has_suffix(line, "pid 10 main: stall of 300ms in check: cpu (rare) in large  /srv/app.js:10"),
      "%s", line);
  json_auto_t *stall = json_loads(text, 0, NULL);
  cr_assert(!strchr(text, '\n') &&
            json_integer_value(json_object_get(stall, "duration_ns")) == 300 * NS_PER_MS);
}

Test(trace_report, phases_are_null_until_measured_and_then_estimated) {
  begin();
  struct episode stall = write_stall("f", 1, NULL, 100);
  stall.phase_inferred = true;
  trace_write_episode(writer, &stall, NULL, 0);
  trace_write_tick(writer, loop.id, &(struct tick){0, {[SEGMENT_UNPHASED] = 140 * NS_PER_MS}});
  commit(NS_PER_S);
  json_auto_t *unphased = json_report();
  cr_assert(json_is_null(first_of(unphased, "loops", "phase_ns")));
  trace_write_tick(writer, loop.id,
                   &(struct tick){NS_PER_S, {[SEGMENT_POLL] = 3 * NS_PER_MS, [SEGMENT_CHECK] = NS_PER_MS}});
  commit(2 * NS_PER_S);
  json_auto_t *sampled = json_report();
  json_t *phases = first_of(sampled, "loops", "phase_ns");
  cr_assert(json_is_true(first_of(sampled, "loops", "phases_estimated")));
  cr_assert_eq(json_integer_value(json_object_get(phases, "poll")), 33 * NS_PER_MS);
  cr_assert_eq(json_integer_value(json_object_get(phases, "check")), 111 * NS_PER_MS);
}

Test(trace_report, a_dump_shows_stacks_handles_and_workers_and_invents_no_figure) {
  process.source = SOURCE_PROC;
  loop.handles = "2 tcp, 1 timer";
  begin();
  write_stall("spin", 7, NULL, 80);
  trace_write_work(writer, &(struct work){0, process.id, 0, "fs.open", "/tmp/fifo", 1, UNMEASURED, 0,
                                          UNMEASURED, UNMEASURED});
  trace_write_pool_depth(writer, process.id, &(struct pool_depth){0, 17, 1, UNMEASURED});
  commit(80 * NS_PER_MS);
  g_autofree char *text = printed(report_print_text);
  static const char *const wanted[] = {"pid 10 main: stalled in the check phase, for at least 80.0ms",
                                       "2 tcp, 1 timer", "> spin  /srv/app.js:7", "1 of 4 busy, 17 queued",
                                       "worker 1  fs.open  /tmp/fifo"};
  for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) cr_assert(strstr(text, wanted[i]), "%s", text);
  json_auto_t *report = json_report();
  static const char *const unmeasured[] = {"ticks", "busy_ns", "idle_ns", "utilization", "phase_ns"};
  for (size_t i = 0; i < G_N_ELEMENTS(unmeasured); i++)
    cr_assert(json_is_null(first_of(report, "loops", unmeasured[i])));
  cr_assert(json_is_null(json_object_get(first_of(report, "loops", "lag_ns"), "max")));
  cr_assert_eq(json_array_size(first_of(report, "loops", "stack")), 1);
}
