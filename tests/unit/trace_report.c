#include "tests/unit/report_fixture.h"

TestSuite(trace_report, .fini = end);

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
  static const char *const wanted[] = {"pid 10 main: stalled in the check phase, for 80.0ms",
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

Test(trace_report, a_dump_heads_a_hang_with_its_real_length_or_with_none) {
  process.source = SOURCE_PROC;
  begin();
  struct episode stall = write_stall("spin", 7, NULL, 70);
  stall.ongoing = stall.began_earlier = true;
  stall.request = trace_write_request(writer, &(struct request){"GET", "/primes"});
  trace_write_episode(writer, &stall, NULL, 0);
  commit(70 * NS_PER_MS);
  says("stalled in the check phase, since some time before this dump, serving GET /primes");
  never_says("70.0ms");
  stall.start_ns = -4530 * NS_PER_MS;
  stall.duration_ns = 4600 * NS_PER_MS;
  trace_write_episode(writer, &stall, NULL, 0);
  commit(71 * NS_PER_MS);
  says("stalled in the check phase, for at least 4.60s");
}
