// One problem is one finding, and two are two.
#include "tests/unit/trace_fixture.h"

static GArray *findings;

static void end_with_findings(void) {
  g_clear_pointer(&findings, g_array_unref);
  end();
}

TestSuite(trace_findings, .init = begin, .fini = end_with_findings);

// A line of the function that begins at `function_line`.
static int64_t frame_at(const char *function, int function_line, int line) {
  return trace_write_frame(
      writer, &(struct frame){FRAME_JS, true, function, "/srv/app.js", line, 1, function_line, 1});
}

static int64_t write_episode(struct episode episode, int64_t start_ms, int64_t length_ms) {
  episode.process = process.id;
  episode.loop = episode.loop ? episode.loop : loop.id;
  episode.start_ns = start_ms * NS_PER_MS;
  episode.duration_ns = length_ms * NS_PER_MS;
  trace_write_episode(writer, &episode, NULL, 0);
  return episode.id;
}

static int64_t stall(const char *cause, int64_t culprit, int64_t start_ms, int64_t length_ms) {
  return write_episode((struct episode){.cause = cause, .detail = cause, .advice = cause, .culprit = culprit},
                       start_ms, length_ms);
}

static int64_t fault(const char *cause, int64_t culprit, int64_t start_ms, int64_t length_ms) {
  return write_episode((struct episode){.kind = EPISODE_FAULT, .cause = cause, .culprit = culprit}, start_ms,
                       length_ms);
}

// Their causes and counts, in order. Returns the first.
static const struct finding *expect_findings(const char *expected) {
  commit(100 * NS_PER_S);
  findings = trace_findings(trace, ALL_TIME);
  g_autoptr(GString) text = g_string_new(NULL);
  EACH (struct finding, finding, findings)
    g_string_append_printf(text, "%s%s %ld", text->len ? ", " : "", finding->cause, finding->count);
  cr_assert_str_eq(text->str, expected);
  return (const struct finding *)findings->data;
}

Test(trace_findings, a_function_whose_cause_flickers_is_one_finding_in_the_words_of_its_main_cause) {
  stall("gc", frame_at("render", 10, 11), 0, 150);
  stall("cpu", frame_at("render", 10, 12), 1000, 100);
  stall("json", frame_at("render", 10, 13), 2000, 180);
  stall("cpu", frame_at("render", 10, 12), 3000, 100);
  const struct finding *finding = expect_findings("cpu 4");
  cr_assert(g_str_equal(finding->detail, "cpu") && g_str_equal(finding->advice, "cpu"));
  cr_assert(trace_frame(trace, finding->culprit)->line == 12 && finding->total_ns == 530 * NS_PER_MS);
}

Test(trace_findings, functions_with_no_name_are_told_apart_by_where_they_begin) {
  stall("cpu", frame_at(NULL, 10, 11), 0, 100);
  stall("cpu", frame_at(NULL, 20, 21), 1000, 300);
  stall("cpu", frame_at(NULL, 10, 12), 2000, 100);
  expect_findings("cpu 1, cpu 2");
}

Test(trace_findings, what_befalls_any_code_is_one_finding_apart_from_the_code) {
  stall("cpu-starved", frame_at("a", 10, 11), 0, 100);
  stall("cpu-starved", frame_at("b", 20, 21), 1000, 100);
  stall("json", frame_at("a", 10, 11), 2000, 100);
  expect_findings("cpu-starved 2, json 1");
}

Test(trace_findings, with_no_culprit_causes_and_packages_stay_apart) {
  write_episode((struct episode){.cause = "cpu", .package = "pg"}, 0, 300);
  write_episode((struct episode){.cause = "cpu", .package = "graphql"}, 1000, 200);
  write_episode((struct episode){.cause = "cpu", .package = "pg"}, 2000, 300);
  stall("gc", 0, 3000, 100);
  cr_assert_str_eq(expect_findings("cpu 2, cpu 1, gc 1")->package, "pg");
}

Test(trace_findings, requests_and_parts_are_added_up_largest_first) {
  int64_t culprit = frame_at("listOrders", 4, 5);
  for (int i = 0; i < 3; i++) {
    int64_t request = trace_write_request(writer, &(struct request){"GET", i ? "/shops/:shop" : "/"});
    int64_t id = write_episode(
        (struct episode){.cause = "cpu", .culprit = culprit, .request = request, .waiting = 31 - i}, i * 1000,
        100);
    const struct part parts[] = {
        {"gc", NULL, NULL, culprit, 15 * NS_PER_MS},
        {"cpu", i ? "build" : "rare", "sequelize", frame_at("listOrders", 4, 5 + i), 60 * NS_PER_MS},
        {"cpu", NULL, "pg", culprit, 25 * NS_PER_MS}};
    trace_write_parts(writer, id, parts, 1);
    trace_write_parts(writer, id, parts, 3);
  }
  const struct finding *finding = expect_findings("cpu 3");
  const struct finding_request *requests = (void *)finding->requests->data;
  const struct finding_part *parts = (void *)finding->parts->data;
  cr_assert(finding->requests->len == 2 && finding->parts->len == 3 && finding->most_waiting == 31);
  cr_assert(g_str_equal(requests->request.route, "/shops/:shop") && requests->count == 2 &&
            requests->total_ns == 200 * NS_PER_MS);
  cr_assert(g_str_equal(parts[0].part.package, "sequelize") && g_str_equal(parts[0].part.detail, "build"));
  cr_assert(parts[0].share == 0.6 && parts[1].share == 0.25 && parts[2].share == 0.15);
}

Test(trace_findings, a_heap_limit_comes_before_the_collections_that_it_explains) {
  stall("gc", 0, 1000, 4000);
  stall("sync-fs", frame_at("load", 1, 2), 6000, 90);
  fault("heap-limit", 0, 9000, 1000);
  stall("heap-limit", 0, 9100, 200);
  cr_assert_eq(expect_findings("heap-limit 1, gc 1, sync-fs 1")->within->len, 1);
}

Test(trace_findings, a_busy_spell_takes_in_the_odd_stall_of_its_own_function_alone) {
  fault("loop-busy", frame_at("format", 10, 11), 0, 5000);
  int64_t odd = stall("cpu", frame_at("format", 10, 12), 1000, 60);
  stall("json", frame_at("other", 20, 21), 2000, 60);
  const struct finding *finding = expect_findings("loop-busy 1, json 1");
  cr_assert(finding->within->len == 1 && g_array_index(finding->within, int64_t, 0) == odd);
  cr_assert_eq(finding->total_ns, 5 * NS_PER_S);
}

Test(trace_findings, stalls_take_in_the_busy_spell_and_the_backlog_that_they_make) {
  int64_t culprit = frame_at("hash", 10, 11);
  fault("loop-busy", culprit, 0, 3000);
  fault("accept-backlog", culprit, 100, 700);
  for (int i = 0; i < 3; i++) stall("crypto", culprit, i * 1000, 900);
  cr_assert_eq(expect_findings("crypto 3")->within->len, 2);
}

Test(trace_findings, stalls_at_another_time_or_in_another_loop_are_not_taken_in) {
  int64_t culprit = frame_at("format", 10, 11);
  fault("loop-busy", culprit, 0, 5000);
  stall("cpu", culprit, 9000, 60);
  write_episode((struct episode){.loop = loop.id + 1, .cause = "cpu", .culprit = culprit}, 1000, 500);
  expect_findings("loop-busy 1, cpu 2");
}

Test(trace_findings, a_hang_that_began_before_the_recording_keeps_its_start) {
  stall("cpu", 0, -4000, 4600);
  struct episode hang;
  cr_assert(trace_episode(trace, expect_findings("cpu 1")->worst, &hang) && hang.start_ns == -4 * NS_PER_S);
}
