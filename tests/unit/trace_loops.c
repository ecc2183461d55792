#include "tests/unit/trace_fixture.h"

TestSuite(trace_loops, .init = begin, .fini = end);

static int64_t delay_end(const struct tick *tick) {
  int64_t time_ns = tick->start_ns;
  for (int segment = 0; segment < SEGMENT_WAIT; segment++) time_ns += tick->segment_ns[segment];
  return time_ns;
}

// Bursts and lulls of every density, with gaps, long stalls and empty ticks.
static GArray *write_ticks(int count) {
  GArray *ticks = g_array_new(false, false, sizeof(struct tick));
  int64_t time_ns = 0, busy_ns = 0;
  for (int i = 0, bits = 0; i < count; i++) {
    if (i % 1500 == 0) bits = g_rand_int_range(dice, 6, 26);
    if (g_rand_int(dice) % 3000 == 0) time_ns += any_length(34), busy_ns = 0;
    struct tick tick = {.start_ns = time_ns, .iterations = g_rand_int(dice) % 50 > 0, .lag_ns = busy_ns};
    busy_ns = 0;
    for (int segment = SEGMENT_TIMERS_FIRST; i % 997 && segment < SEGMENT_COUNT; segment++) {
      int64_t ns = tick.segment_ns[segment] =
          g_rand_boolean(dice) ? any_length(g_rand_int(dice) % 9000 ? bits : 38) : 0;
      if (segment != SEGMENT_WAIT) *(segment < SEGMENT_WAIT ? &tick.lag_ns : &busy_ns) += ns;
    }
    for (int depth = 0; depth < DEPTH_COUNT; depth++)
      tick.depth[depth] = depth == DEPTH_BACKLOG ? UNMEASURED : (int32_t)any_length(12);
    trace_write_tick(writer, loop.id, &tick);
    g_array_append_val(ticks, tick);
    time_ns = tick_end_ns(&tick);
    if (g_rand_int(dice) % 60 == 0) commit(time_ns);
  }
  commit(time_ns);
  return ticks;
}

static void add_to_column(const struct tick *tick, int64_t from, int64_t to, struct loop_column *column) {
  int64_t time_ns = tick->start_ns, ends = delay_end(tick);
  if (overlap(from, to, ends - tick->lag_ns, ends) > 0)
    column->max_lag_ns = MAX(column->max_lag_ns, tick->lag_ns);
  if (time_ns >= to || (tick_end_ns(tick) <= from && time_ns < from)) return;
  if (time_ns >= from) column->ticks += tick->iterations;
  for (int depth = 0; depth < DEPTH_COUNT; depth++)
    column->max_depth[depth] = MAX(column->max_depth[depth], tick->depth[depth]);
  for (int segment = 0; segment < SEGMENT_COUNT; time_ns += tick->segment_ns[segment++])
    column->state_ns[segment_phase(segment)] +=
        overlap(from, to, time_ns, time_ns + tick->segment_ns[segment]);
}

static void check_grid(const GArray *ticks, struct grid grid) {
  struct loop_column columns[40];
  trace_loop_columns(trace, loop.id, grid, columns);
  const struct tick *first = (struct tick *)ticks->data, *stop = first + ticks->len;
  for (size_t i = 0; i < grid.count; i++) {
    int64_t from = grid.from_ns + (int64_t)i * grid.width_ns, to = from + grid.width_ns, seen = 0;
    struct loop_column exact = {0}, *found = &columns[i];
    memset(exact.max_depth, UNMEASURED, sizeof exact.max_depth);
    while (first + 1 < stop && first[1].start_ns < from) first++;
    for (const struct tick *tick = first; tick < stop && (tick == first || tick[-1].start_ns < to); tick++)
      add_to_column(tick, from, to, &exact);
    for (int state = 0; state < PHASE_STATES; state++) seen += exact.state_ns[state];
    cr_assert(memcmp(found->state_ns, exact.state_ns, sizeof exact.state_ns) == 0, "%ld wide at %ld",
              grid.width_ns, from);
    cr_assert(found->ticks == exact.ticks && found->unobserved_ns == grid.width_ns - seen);
    cr_assert(memcmp(found->max_depth, exact.max_depth, sizeof exact.max_depth) == 0);
    // A summary keeps one delay, so a shorter one may be missing from the column that it began in.
    cr_assert(found->max_lag_ns == exact.max_lag_ns ||
                  (found->max_lag_ns < exact.max_lag_ns && exact.max_lag_ns < grid.width_ns),
              "lag %ld for %ld, %ld wide at %ld", found->max_lag_ns, exact.max_lag_ns, grid.width_ns, from);
  }
}

static void check_every_zoom(const GArray *ticks) {
  for (int64_t decade = 1; decade <= 10000 * NS_PER_S; decade *= 10) {
    for (int round = 0; round < 12; round++) {
      int64_t width = decade * g_rand_int_range(dice, 1, 10);
      guint index = round ? g_rand_int_range(dice, 0, (int)ticks->len) : ticks->len - 1;
      check_grid(
          ticks,
          (struct grid){(g_array_index(ticks, struct tick, index).start_ns / width - 20) * width, width, 40});
    }
  }
}

Test(trace_loops, columns_are_exact_at_every_zoom_live_and_finished) {
  g_autoptr(GArray) ticks = write_ticks(60000);
  check_every_zoom(ticks);
  finish();
  check_every_zoom(ticks);
}

Test(trace_loops, columns_of_any_width_add_up_to_the_totals) {
  g_autoptr(GArray) ticks = write_ticks(30000);
  struct loop_column columns[317];
  trace_loop_columns(trace, loop.id, (struct grid){-3, recording.duration_ns / 300, 317}, columns);
  const struct loop_totals *totals = &trace_loop(trace, loop.id)->totals;
  int64_t count = 0, lag_ns = 0, poll_ns = 0;
  for (int i = 0; i < 317; i++)
    count += columns[i].ticks, poll_ns += columns[i].state_ns[PHASE_POLL],
        lag_ns = MAX(lag_ns, columns[i].max_lag_ns);
  cr_assert(count == totals->ticks && lag_ns == totals->lag_ns.max);
  cr_assert(llabs(poll_ns - totals->state_ns[PHASE_POLL]) < 1000);
}

Test(trace_loops, ticks_come_back_and_ranges_add_up) {
  g_autoptr(GArray) ticks = write_ticks(10000), again = trace_ticks(trace, loop.id, ALL_TIME, SIZE_MAX);
  cr_assert_eq(again->len, ticks->len);
  cr_assert(memcmp(again->data, ticks->data, ticks->len * sizeof(struct tick)) == 0);
  int64_t middle = g_array_index(ticks, struct tick, 5000).start_ns + 1;
  struct loop_totals early, late, whole = trace_loop(trace, loop.id)->totals;
  trace_loop_totals(trace, loop.id, (struct range){0, middle}, &early, NULL);
  trace_loop_totals(trace, loop.id, (struct range){middle, INT64_MAX}, &late, NULL);
  cr_assert(early.ticks + late.ticks == whole.ticks && early.busy_ns + late.busy_ns == whole.busy_ns);
}

Test(trace_loops, an_open_tick_shows_and_is_replaced) {
  struct tick tick = {.iterations = 1,
                      .segment_ns = {[SEGMENT_STARTUP] = NS_PER_S, [SEGMENT_WAIT] = NS_PER_S}};
  for (int second = 2; second <= 4; second++) {
    tick.segment_ns[SEGMENT_WAIT] = (second - 1) * NS_PER_S;
    trace_write_open_tick(writer, loop.id, &tick, 0);
    commit(second * NS_PER_S);
    const struct loop_status *status = trace_loop(trace, loop.id);
    cr_assert(status->open && status->now == PHASE_WAIT && status->now_ns == (second - 1) * NS_PER_S);
  }
  cr_assert_not(trace_refresh(trace));
  tick.segment_ns[SEGMENT_POLL] = NS_PER_S;
  trace_write_open_tick(writer, loop.id, &tick, NS_PER_S);
  commit(5 * NS_PER_S);
  const struct loop_status *status = trace_loop(trace, loop.id);
  cr_assert(status->now == PHASE_POLL && status->totals.lag_ns.max == NS_PER_S &&
            status->totals.utilization == 0.25);
  struct loop_column columns[6];
  trace_loop_columns(trace, loop.id, (struct grid){0, NS_PER_S, 6}, columns);
  cr_assert(columns[3].max_lag_ns == 0 && columns[4].max_lag_ns == NS_PER_S &&
            columns[5].unobserved_ns == NS_PER_S);
  trace_write_tick(writer, loop.id, &tick);
  commit(6 * NS_PER_S);
  status = trace_loop(trace, loop.id);
  cr_assert(!status->open && status->totals.ticks == 1 && status->totals.busy_ns == NS_PER_S);
}

Test(trace_loops, a_saved_copy_is_one_private_complete_file) {
  g_array_unref(write_ticks(3000));
  g_autofree char *copy_path = g_strconcat(path, ".copy", NULL);
  cr_assert(trace_growing(trace) && trace_save(trace, copy_path, false, NULL));
  cr_assert_not(trace_save(trace, copy_path, false, NULL) || trace_save(trace, path, true, NULL));
  struct stat status;
  cr_assert(stat(copy_path, &status) == 0 && (status.st_mode & 0777) == 0600);
  struct trace *copy = trace_open(copy_path, NULL);
  cr_assert(trace_recording(copy)->complete && !file_stat_log(copy_path, &status));
  cr_assert_eq(trace_loop(copy, loop.id)->totals.busy_ns, trace_loop(trace, loop.id)->totals.busy_ns);
  trace_close(copy);
  file_remove(copy_path);
}

Test(trace_loops, the_last_reader_leaves_one_file) {
  g_array_unref(write_ticks(100));
  finish();
  struct stat status;
  cr_assert(trace_recording(trace)->complete && file_stat_log(path, &status));
  trace_close(trace);
  cr_assert(trace = trace_open(path, NULL));
  cr_assert_not(file_stat_log(path, &status));
}
