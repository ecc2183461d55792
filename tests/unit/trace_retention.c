#include "tests/unit/trace_fixture.h"
#include "trace/format/schema.h"

TestSuite(trace_retention, .fini = end);

#define LIMIT INT64_C(4000000)
static int64_t now_ns, ticks, stalls, peak_bytes;

static void note_size(void) {
  struct stat file, log = {0};
  stat(path, &file);
  file_stat_log(path, &log);
  peak_bytes = MAX(peak_bytes, file.st_size + log.st_size);
}

static void write_ticks(int count, int64_t wait_ns) {
  for (int i = 0; i < count; i++, ticks++) {
    struct tick tick = {
        now_ns,
        {[SEGMENT_WAIT] = wait_ns, [SEGMENT_POLL] = any_length(16), [SEGMENT_CHECK] = any_length(12)},
        .iterations = 1};
    trace_write_tick(writer, loop.id, &tick);
    now_ns = tick_end_ns(&tick);
    if (i % 4096 == 0) note_size();
  }
}

static void write_stall(void) {
  g_autofree char *name = g_strdup_printf("function%ld", stalls++), *advice = g_strnfill(600, 'a');
  struct frame frame = {FRAME_JS, true, name, "/srv/app.js", 1, 1};
  struct sample_group group = {trace_write_stack(writer, &frame, 1), THREAD_RUNNING, 3};
  trace_write_episode(
      writer,
      &(struct episode){0, EPISODE_STALL, process.id, loop.id, now_ns, 1, .cause = "cpu", .advice = advice,
                        .culprit = trace_write_frame(writer, &frame), .stack = group.stack},
      &group, 1);
}

static void assert_totals_are_whole(void) {
  g_autoptr(GArray) totals = trace_cause_totals(trace);
  cr_assert_eq(trace_loop(trace, loop.id)->totals.ticks, ticks);
  cr_assert_eq(g_array_index(totals, struct cause_total, 0).count, stalls);
}

// From the reach on, nothing is missing.
static void assert_unbroken_since_reach(void) {
  int64_t reach_ns = trace_reach_ns(trace);
  struct loop_totals held;
  trace_loop_totals(trace, loop.id, (struct range){1, now_ns}, &held, NULL);
  cr_assert(reach_ns > 0 && reach_ns < now_ns);
  cr_assert_eq(held.busy_ns + held.state_ns[PHASE_WAIT], now_ns - reach_ns);
}

Test(trace_retention, an_hour_keeps_to_its_size_and_keeps_every_stall) {
  begin_with((struct trace_writer_options){.max_bytes = LIMIT});
  for (int step = 0; now_ns < 3600 * NS_PER_S; step++) {
    write_ticks(step % 500 ? 600 : 100000, step % 500 ? NS_PER_MS : 0);
    if (step % 50 == 0) write_stall();
    commit(now_ns);
    note_size();
  }
  cr_assert(peak_bytes > LIMIT / 2 && peak_bytes <= LIMIT * 11 / 10, "%ld", peak_bytes);
  cr_assert_eq(trace_stall_count(trace, 0), stalls);
  assert_totals_are_whole();
  assert_unbroken_since_reach();
}

Test(trace_retention, stalls_stacks_and_ended_processes_go_when_nothing_else_is_left) {
  begin_with((struct trace_writer_options){.max_bytes = LIMIT});
  for (int step = 0; step < 4000; step++) {
    struct process child = {.command = "node worker.js", .start_ns = now_ns, .end_ns = now_ns};
    trace_write_process(writer, &child);
    write_ticks(2, NS_PER_S);
    for (int i = 0; i < 4; i++) write_stall();
    commit(now_ns);
    note_size();
  }
  cr_assert(peak_bytes <= LIMIT * 11 / 10, "%ld", peak_bytes);
  size_t processes;
  trace_processes(trace, &processes);
  g_autoptr(GArray) held = trace_episodes(trace, 0, ALL_TIME, SIZE_MAX);
  cr_assert(held->len > 1000 && held->len < stalls / 2 && processes < 2000);
  cr_assert_eq(g_array_index(held, struct episode, held->len - 1).id, stalls);
  EACH (struct episode, episode, held) cr_assert(trace_frame(trace, episode->culprit));
  cr_assert_null(trace_frame(trace, 1));
  assert_totals_are_whole();
}

Test(trace_retention, keep_drops_old_ticks_and_output_but_not_stalls) {
  begin_with((struct trace_writer_options){.keep_ns = 60 * NS_PER_S});
  write_stall();
  while (now_ns < 600 * NS_PER_S) {
    write_ticks(1000, NS_PER_MS);
    trace_write_output(writer, now_ns, "line", 4);
    commit(now_ns);
  }
  int64_t first, last;
  trace_output_extent(trace, &first, &last);
  cr_assert(last - first >= 55 && last - first <= 65 && trace_output_at(trace, now_ns) == last);
  cr_assert(now_ns - trace_reach_ns(trace) >= 60 * NS_PER_S &&
            now_ns - trace_reach_ns(trace) < 64 * NS_PER_S);
  cr_assert_eq(trace_stall_count(trace, 0), 1);
  assert_totals_are_whole();
  assert_unbroken_since_reach();
}

Test(trace_retention, a_reader_that_holds_on_costs_counted_events_and_no_space) {
  begin_with((struct trace_writer_options){.max_bytes = LIMIT});
  for (int step = 0; step < 600; step++) {
    if (step == 250) trace_hold(trace);
    if (step == 550) trace_release(trace);
    write_ticks(3000, NS_PER_MS);
    if (step % 50 == 0) write_stall();
    commit(now_ns);
    note_size();
  }
  cr_assert(peak_bytes <= LIMIT * 11 / 10, "%ld", peak_bytes);
  g_autoptr(GArray) losses = trace_stretches(trace, ALL_TIME);
  g_autoptr(GArray) latest = trace_ticks(trace, loop.id, (struct range){now_ns - NS_PER_S, now_ns}, SIZE_MAX);
  int64_t lost = trace_recording(trace)->lost_events;
  cr_assert(lost > 200 * 3000 && lost <= 301 * 3000, "%ld", lost);
  cr_assert(losses->len == 1 && g_array_index(losses, struct stretch, 0).count == lost && latest->len > 900);
  cr_assert_eq(trace_stall_count(trace, 0), stalls);
  assert_totals_are_whole();
}

Test(trace_retention, without_a_bound_a_holding_reader_costs_nothing) {
  begin();
  trace_hold(trace);
  for (int step = 0; step < 300; step++) write_ticks(3000, NS_PER_MS), commit(now_ns);
  trace_release(trace);
  trace_refresh(trace);
  struct loop_totals held;
  trace_loop_totals(trace, loop.id, (struct range){0, now_ns}, &held, NULL);
  cr_assert(held.ticks == ticks && trace_recording(trace)->lost_events == 0 && trace_reach_ns(trace) == 0);
}

Test(trace_retention, past_their_limits_frames_and_stacks_are_refused_and_old_ones_kept) {
  begin();
  static struct frame frames[2 * DEEPEST_STACK];
  int64_t deep = trace_write_stack(writer, frames, G_N_ELEMENTS(frames)), last = 0;
  for (int line = 1; line <= 2 * MOST_FRAMES; line++)
    last = trace_write_stack(writer, &(struct frame){.line = line}, 1);
  cr_assert(last == 0 && trace_write_frame(writer, &(struct frame){.column = 1}) == 0);
  cr_assert_eq(trace_write_stack(writer, frames, G_N_ELEMENTS(frames)), deep);
  commit(1);
  g_autoptr(GArray) stack = trace_stack(trace, deep);
  cr_assert_eq(stack->len, DEEPEST_STACK);
}
