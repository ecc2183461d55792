// Nothing may pass for seen that was not.
#include "tests/unit/trace_fixture.h"

TestSuite(trace_coverage, .fini = end);

#define SECONDS(from, to) ((struct range){(from)*NS_PER_S, (to)*NS_PER_S})

// Each second is a tenth busy, in `segment`.
static void write_seconds(int from, int to, enum segment segment, bool sampled) {
  for (int64_t ns = from * NS_PER_S; ns < to * NS_PER_S; ns += NS_PER_S) {
    struct tick tick = {ns, {[SEGMENT_WAIT] = 900 * NS_PER_MS}, .iterations = 1};
    tick.segment_ns[segment] = 100 * NS_PER_MS;
    trace_write_tick(writer, loop.id, &tick);
    if (sampled)
      trace_write_profile_sample(writer, loop.id,
                                 &(struct profile_sample){ns + 950 * NS_PER_MS, 100 * NS_PER_MS});
    commit(ns + NS_PER_S);
  }
}

static void write_stretch(enum stretch_kind kind, int from, int to) {
  trace_write_stretch(
      writer, &(struct stretch){0, kind, process.id, from * NS_PER_S, to * NS_PER_S, kind == STRETCH_LOST});
  recording.lost_events += kind == STRETCH_LOST;
}

// `missed` has a letter for each of stalls, lag, phases, work and the flame graph's profile.
static void expect_gaps(struct range range, const char *missed, const char *reason) {
  struct coverage coverage = trace_coverage(trace, 0, range);
  for (int aspect = 0; aspect < ASPECT_COUNT; aspect++) {
    const char *gap = coverage.gap[aspect];
    if (strchr(missed, "slpwf"[aspect]))
      cr_assert(gap && strstr(gap, reason), "aspect %d: %s", aspect, gap);
    else
      cr_assert_null(gap, "aspect %d: %s", aspect, gap);
  }
}

Test(trace_coverage, a_whole_trace_covers_everything_but_not_the_time_after_it) {
  begin();
  expect_gaps(ALL_TIME, "slpwf", "no event loop");
  write_seconds(0, 10, SEGMENT_POLL, true);
  expect_gaps(ALL_TIME, "", NULL);
  finish();
  expect_gaps(ALL_TIME, "", NULL);
  expect_gaps(SECONDS(2, 30), "", NULL);
  expect_gaps(SECONDS(20, 30), "slpwf", "no event loop");
  cr_assert_not(trace_coverage(trace, 0, ALL_TIME).estimated);
}

Test(trace_coverage, a_gap_hides_everything_in_its_own_time) {
  begin();
  write_seconds(0, 4, SEGMENT_POLL, true);
  write_seconds(9, 12, SEGMENT_POLL, true);
  expect_gaps(ALL_TIME, "slpwf", "out of sight");
  cr_assert_eq(trace_coverage(trace, process.id, SECONDS(5, 11)).unobserved_ns, 4 * NS_PER_S);
  write_stretch(STRETCH_LOST, 4, 9);
  commit(12 * NS_PER_S);
  expect_gaps(ALL_TIME, "slpwf", "were lost");
  expect_gaps(SECONDS(0, 4), "", NULL);
  expect_gaps(SECONDS(10, 12), "", NULL);
  recording.lost_events++;
  commit(12 * NS_PER_S);
  expect_gaps(SECONDS(0, 4), "slpwf", "were lost");
}

Test(trace_coverage, sampling_and_watching_hide_phases_and_work) {
  begin();
  write_stretch(STRETCH_SAMPLED, 2, 3);
  write_stretch(STRETCH_WATCHED, 6, 7);
  write_seconds(0, 10, SEGMENT_POLL, true);
  expect_gaps(SECONDS(0, 5), "pw", "only in windows");
  expect_gaps(SECONDS(5, 10), "pw", "only watched");
  cr_assert(trace_coverage(trace, 0, SECONDS(5, 10)).estimated &&
            !trace_coverage(trace, 0, SECONDS(0, 5)).estimated);
}

Test(trace_coverage, phases_work_and_the_profile_can_each_be_missing_alone) {
  begin();
  trace_write_pool_depth(writer, process.id, &(struct pool_depth){0, 0, 0, 0});
  write_seconds(0, 5, SEGMENT_UNPHASED, true);
  write_seconds(5, 10, SEGMENT_POLL, false);
  trace_write_pool_depth(writer, process.id,
                         &(struct pool_depth){12 * NS_PER_S, UNMEASURED, UNMEASURED, UNMEASURED});
  write_seconds(10, 15, SEGMENT_POLL, true);
  expect_gaps(SECONDS(0, 5), "p", "phases were not traced");
  expect_gaps(SECONDS(5, 10), "f", "too few samples");
  expect_gaps(SECONDS(10, 15), "w", "threadpool was not traced");
  expect_gaps(SECONDS(13, 14), "w", "threadpool was not traced");
}

Test(trace_coverage, totals_outlast_what_retention_drops) {
  begin_with((struct trace_writer_options){.keep_ns = 10 * NS_PER_S});
  write_seconds(0, 60, SEGMENT_POLL, true);
  expect_gaps(ALL_TIME, "pwf", "was dropped");
  expect_gaps(SECONDS(30, 60), "slpwf", "was dropped");
  expect_gaps(SECONDS(52, 60), "", NULL);
  for (int i = 0; i < 2; i++)
    trace_write_loop(
        writer, &(struct loop){.process = process.id, .start_ns = 60 * NS_PER_S, .end_ns = 60 * NS_PER_S});
  write_seconds(60, 80, SEGMENT_POLL, true);
  expect_gaps(ALL_TIME, "lpwf", "was dropped");
}

// Copies one of the trace's files, and returns the copy's path.
static char *copy_with(const char *suffix) {
  g_autofree char *original = g_strconcat(path, suffix, NULL), *bytes = NULL;
  char *copy = g_strconcat(path, ".copy", suffix, NULL);
  size_t size;
  cr_assert(g_file_get_contents(original, &bytes, &size, NULL) &&
            g_file_set_contents(copy, bytes, (gssize)size, NULL));
  return copy;
}

Test(trace_coverage, a_copy_without_its_log_covers_only_what_it_holds) {
  begin();
  write_seconds(0, 5, SEGMENT_POLL, true);
  sqlite3 *handle;
  sqlite3_open(path, &handle);
  cr_assert_eq(sqlite3_exec(handle, "PRAGMA schema_version; PRAGMA wal_checkpoint", NULL, NULL, NULL),
               SQLITE_OK);
  sqlite3_close(handle);
  write_seconds(5, 10, SEGMENT_POLL, true);
  g_autofree char *copy = copy_with("");
  trace_close(trace);
  trace = trace_open(copy, NULL);
  expect_gaps(ALL_TIME, "slpwf", "without its -wal");
  expect_gaps(SECONDS(0, 5), "", NULL);
  file_remove(copy);
}

Test(trace_coverage, a_fresh_copy_with_its_log_has_no_recorder) {
  begin();
  write_seconds(0, 5, SEGMENT_POLL, true);
  g_autofree char *copy = copy_with("");
  g_free(copy_with("-wal"));
  trace_close(trace);
  trace = trace_open(copy, NULL);
  cr_assert(trace_recording(trace)->duration_ns == 5 * NS_PER_S && !trace_growing(trace));
  expect_gaps(ALL_TIME, "slpwf", "recorder was killed");
  file_remove(copy);
}
