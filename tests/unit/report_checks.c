// That the reports pass, clear and estimate only as far as a trace's evidence goes.
#include "tests/unit/report_fixture.h"

static struct trace *earlier;
static char *earlier_folder, *earlier_path;

static void end_both(void) {
  end();
  if (!earlier) return;
  trace_close(earlier);
  file_remove(earlier_path);
  g_rmdir(earlier_folder);
}

TestSuite(report_checks, .fini = end_both);

// The exit status of --fail-on.
static int status_of(const char *text) {
  g_autoptr(GArray) conditions = g_array_new(false, false, sizeof(struct condition));
  g_autoptr(GString) met = g_string_new(NULL);
  cr_assert(conditions_parse(text, conditions, NULL));
  return !conditions_check(trace, ALL_TIME, conditions, met, NULL) ? 1 : met->len > 0 ? 3 : 0;
}

Test(report_checks, a_whole_trace_passes_and_rules_out) {
  begin();
  write_ticks(0, 2000, SEGMENT_POLL, 1);
  finish_at(2000);
  cr_assert_eq(status_of("stall,lag:10ms,pool-wait:1s"), 0);
  says("Ruled out: a blocked loop (the longest delay was 1.00ms), a saturated loop");
}

Test(report_checks, a_gap_passes_nothing_but_what_was_seen_still_fails) {
  begin();
  write_ticks(0, 1000, SEGMENT_POLL, 2);
  write_ticks(6000, 7000, SEGMENT_POLL, 2);
  finish_at(7000);
  cr_assert(status_of("stall") == 1 && status_of("lag-p99:1s") == 1 && status_of("pool-wait:1s") == 1);
  cr_assert_eq(status_of("stall,lag:1ms"), 3);
  says("one may have been missed");
  never_says("Ruled out");
}

Test(report_checks, untraced_work_clears_the_loop_but_not_the_pool) {
  begin();
  write_ticks(0, 2000, SEGMENT_UNPHASED, 1);
  write_stretch(STRETCH_SAMPLED, 0, 2000);
  finish_at(2000);
  cr_assert(status_of("stall") == 0 && status_of("pool-wait:1s") == 1 &&
            status_of("stall,pool-wait-p99:1s") == 1);
  says("Still possible: a full threadpool");
}

Test(report_checks, watching_passes_no_limit_within_its_error) {
  begin();
  write_ticks(0, 2000, SEGMENT_UNPHASED, 1);
  write_stretch(STRETCH_WATCHED, 0, 2000);
  finish_at(2000);
  cr_assert(status_of("stall,lag:20ms") == 0 && status_of("lag:5ms") == 1);
}

Test(report_checks, a_hang_that_outlasts_the_recording_passes_no_limit) {
  begin();
  trace_write_tick(writer, loop.id, &(struct tick){0, {[SEGMENT_POLL] = MS(2000)}, MS(2000)});
  struct episode hang = stall_in(own_frame("spin", 5), 0, 2000);
  hang.ongoing = true;
  write_episode(hang);
  finish_at(2000);
  cr_assert(status_of("stall:5s") == 1 && status_of("stall:1s") == 3);
}

Test(report_checks, quiet_time_does_not_hide_a_saturated_second) {
  begin();
  write_ticks(0, 2000, SEGMENT_POLL, 10);
  write_ticks(2000, 20000, SEGMENT_POLL, 0);
  finish_at(20000);
  says("Still possible: a saturated loop (utilization was 10%, and 100% in the busiest second)");
}

static json_int_t phase_ms(const char *phase) {
  json_auto_t *report = json_report();
  json_t *value = json_object_get(first_of(report, "loops", "phase_ns"), phase);
  return json_is_integer(value) ? json_integer_value(value) / NS_PER_MS : UNMEASURED;
}

// What was traced of it is all the probes' cost, in a phase where it really does nothing.
static void write_loop_over_budget(int seconds) {
  write_ticks(0, 100, SEGMENT_PREPARE, 5);
  write_ticks(100, seconds * 1000, SEGMENT_UNPHASED, 10);
  write_stretch(STRETCH_SAMPLED, 100, seconds * 1000);
  write_samples(seconds * 70, (struct profile_sample){.phase = PHASE_TIMERS});
  write_samples(seconds * 29, (struct profile_sample){.phase = PHASE_POLL});
  write_samples(seconds, (struct profile_sample){.phase = PHASE_CHECK});
  finish_at(seconds * 1000);
}

Test(report_checks, phases_over_budget_come_from_samples_or_are_blank) {
  begin();
  write_loop_over_budget(20);
  cr_assert(phase_ms("timers") == 13965 && phase_ms("poll") == 5785);
  cr_assert(phase_ms("check") == UNMEASURED && phase_ms("prepare") == UNMEASURED);
  says("estimated A phase is blank where");
}

Test(report_checks, a_second_of_samples_estimates_no_phase) {
  begin();
  write_loop_over_budget(1);
  cr_assert(phase_ms("timers") == UNMEASURED && phase_ms("prepare") == UNMEASURED);
}

// Seeded recordings with phases of any shares: what is given is within a tenth, nineteen times in twenty.
Test(report_checks, estimated_phases_are_within_a_tenth) {
  enum { LOOPS = 60, SAMPLES = 600 };
  begin();
  double timers[LOOPS];
  for (int i = 0; i < LOOPS; i++) {
    if (i > 0) loop.id = 0, trace_write_loop(writer, &loop);
    timers[i] = g_rand_double(dice);
    write_ticks(0, SAMPLES * 10, SEGMENT_UNPHASED, 10);
    for (int n = 0; n < SAMPLES; n++)
      write_samples(1, (struct profile_sample){
                           MS(n * 10), .phase = g_rand_double(dice) < timers[i] ? PHASE_TIMERS : PHASE_POLL});
  }
  write_stretch(STRETCH_WATCHED, 0, SAMPLES * 10);
  finish_at(SAMPLES * 10);
  json_auto_t *report = json_report();
  int given = 0, wrong = 0;
  for (size_t i = 0; i < LOOPS; i++) {
    json_t *phases = json_object_get(json_array_get(json_object_get(report, "loops"), i), "phase_ns");
    double estimate = json_number_value(json_object_get(phases, "timers")) / (double)MS(SAMPLES * 10);
    given += estimate > 0;
    wrong += estimate > 0 && (estimate < 0.9 * timers[i] || estimate > 1.1 * timers[i]);
  }
  cr_assert(given >= LOOPS / 3 && wrong <= given / 20, "%d wrong of %d", wrong, given);
}

// Ends the trace that is being written, keeps it to compare with, and begins another.
static void begin_again(int64_t ms) {
  finish_at(ms);
  earlier = trace, earlier_folder = folder, earlier_path = path;
  process.id = loop.id = 0;
  recording.complete = false;
  g_rand_free(dice);
  begin();
}

static void print_comparison(struct trace *after, struct range range, FILE *stream) {
  report_print_comparison(earlier, after, range, false, stream);
}

static void comparison_says(const char *words) {
  g_autofree char *text = unwrapped(printed(print_comparison));
  cr_assert(strstr(text, words), "lacks: %s\nin: %s", words, text);
}

static void write_handler_stall(int line, const char *route, const char *cause, int64_t ms) {
  struct episode stall = stall_in(own_frame(NULL, line), ms, ms);
  stall.request = trace_write_request(writer, &(struct request){"GET", route});
  stall.cause = cause;
  write_episode(stall);
}

Test(report_checks, nameless_handlers_are_paired_by_route_when_their_lines_move) {
  begin();
  write_ticks(0, 2000, SEGMENT_POLL, 1);
  write_handler_stall(15, "/fixed", "cpu", 300);
  write_handler_stall(25, "/slow", "cpu", 200);
  write_episode(stall_in(own_frame("named", 45), 1000, 100));
  begin_again(2000);
  write_ticks(0, 2000, SEGMENT_POLL, 1);
  write_handler_stall(15, "/slow", "cpu", 210);
  write_handler_stall(35, "/fresh", "cpu", 80);
  struct episode changed = stall_in(own_frame("named", 65), 1000, 90);
  changed.cause = "json";
  write_episode(changed);
  finish_at(2000);
  comparison_says(
      "gone 1 for 300ms none cpu in (anonymous) /srv/app.js:15 "
      "remains 1 for 200ms 1 for 210ms cpu in (anonymous) /srv/app.js:15 "
      "remains 1 for 100ms 1 for 90.0ms json in named /srv/app.js:65 new none 1 for 80.0ms");
}

Test(report_checks, what_the_second_trace_could_not_have_seen_is_not_gone) {
  begin();
  write_ticks(0, 2000, SEGMENT_POLL, 1);
  write_episode(stall_in(own_frame("short", 5), 0, 70));
  write_episode(stall_in(own_frame("long", 15), 100, 600));
  write_episode((struct episode){0, EPISODE_FAULT, process.id, 0, 0, MS(900), .cause = "pool-saturated"});
  recording.threshold_ns = MS(5);
  commit(MS(2000));
  begin_again(2000);
  recording.threshold_ns = MS(500);
  write_ticks(0, 2000, SEGMENT_UNPHASED, 8);
  write_stretch(STRETCH_SAMPLED, 0, 2000);
  finish_at(2000);
  comparison_says(
      "unknown 1 for 900ms none seen pool-saturated gone 1 for 600ms none cpu in long /srv/app.js:15 "
      "unknown 1 for 70.0ms none seen cpu in short");
}

Test(report_checks, a_comparison_shows_what_grew_and_shrank_and_not_chance) {
  begin();
  const int samples[][3] = {{300, 20, 180}, {30, 280, 190}};
  const char *names[] = {"format", "cache", "steady"};
  for (int side = 0; side < 2; side++) {
    if (side) begin_again(10000);
    write_ticks(0, 10000, SEGMENT_POLL, 5);
    for (int i = 0; i < 3; i++)
      write_samples(samples[side][i],
                    (struct profile_sample){.stack = STACK(own_frame(names[i], 15 + 10 * i + 40 * side))});
  }
  finish_at(10000);
  g_autofree char *text = unwrapped(printed(print_comparison));
  cr_assert(!strstr(text, "steady"), "%s", text);
  comparison_says("shrank 30% 3% format /srv/app.js:55 grew 2% 28% cache /srv/app.js:65");
}
