// A seeded model of libuv keeps its counters, and is looked at as the watching source would look.
#include "collector/source/watcher.h"

#include <criterion/criterion.h>
#include <glib.h>

#include "collector/fold/loop_fold.h"

#define STALL_NS (50 * NS_PER_MS)

struct account {
  int64_t iterations, idle_ns, longest_lag_ns;
  GArray *stalls;  // their lengths
};

struct model {
  GRand *random;
  struct loop_fold fold;
  struct watcher watcher;
  struct look now;
  int64_t look_ns, late_ns, gaps;
  struct account expected, got;
};

static void on_tick(void *owner, const struct tick *tick) {
  struct model *model = owner;
  model->got.iterations += tick->iterations;
  model->got.idle_ns += tick->segment_ns[SEGMENT_WAIT];
  model->got.longest_lag_ns = MAX(model->got.longest_lag_ns, tick->lag_ns);
}

static void on_span(void *owner, const struct span *span) {
  g_array_append_vals(((struct model *)owner)->got.stalls, &(int64_t){span->end_ns - span->start_ns}, 1);
}

static void on_event(void *owner, const struct event *event, int64_t ns) {
  loop_fold_event(&((struct model *)owner)->fold, event, ns);
}

static void begin(struct model *model, guint32 seed, bool counts) {
  *model = (struct model){.random = g_rand_new_with_seed(seed),
                          .fold = {.owner = model,
                                   .on_tick = on_tick,
                                   .on_span = on_span,
                                   .stall_ns = STALL_NS,
                                   .is_libuv = true,
                                   .counts_iterations = counts},
                          .watcher = {model, on_event, STALL_NS, counts},
                          .now = {.waiting = true, .timeout_ms = -1},
                          .look_ns = NS_PER_MS,
                          .expected.stalls = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                          .got.stalls = g_array_new(FALSE, FALSE, sizeof(int64_t))};
  watcher_begin(&model->watcher, &model->now, 0);
  watcher_catch_up(&model->watcher);
  model->expected.iterations = 1;
}

static void pass_time(struct model *model, int64_t ns) {
  int64_t end_ns = model->now.time_ns + ns;
  while (model->look_ns <= end_ns) {
    model->now.time_ns = model->look_ns;
    if (!watcher_step(&model->watcher, &model->now)) {
      model->gaps++;
      loop_fold_stop(&model->fold, model->watcher.last.time_ns);
      watcher_begin(&model->watcher, &model->now, model->now.time_ns);
      watcher_catch_up(&model->watcher);
    }
    model->look_ns += watcher_period_ns(&model->watcher, 10 * NS_PER_MS) + model->late_ns +
                      g_rand_int_range(model->random, 0, 500 * NS_PER_US);
  }
  model->now.time_ns = end_ns;
}

static void end_wait(struct model *model, int64_t ns) {
  struct look *now = &model->now;
  pass_time(model, ns);
  if (now->waiting) now->idle_ns += now->time_ns - now->wait_start_ns;
  now->waiting = false;
  now->clock_ns = now->time_ns / NS_PER_MS * NS_PER_MS;
  model->expected.idle_ns += ns;
}

static void begin_wait(struct model *model, bool blocks) {
  model->now.iterations += model->watcher.counts_iterations;
  model->expected.iterations++;
  model->now.waiting = blocks;
  model->now.wait_start_ns = model->now.time_ns;
}

static void tick(struct model *model, int64_t busy_ns, int64_t idle_ns) {
  pass_time(model, busy_ns);
  if (busy_ns >= STALL_NS) g_array_append_val(model->expected.stalls, busy_ns);
  begin_wait(model, idle_ns > 0);
  end_wait(model, idle_ns);
}

static void finish(struct model *model) {
  begin_wait(model, true);
  pass_time(model, NS_PER_S);
  model->expected.idle_ns += NS_PER_S;
  loop_fold_stop(&model->fold, model->now.time_ns);
}

static void clear(struct model *model) {
  g_rand_free(model->random);
  g_array_unref(model->expected.stalls);
  g_array_unref(model->got.stalls);
}

static void assert_same_stalls(const struct model *model, guint32 seed) {
  cr_assert_eq(model->got.stalls->len, model->expected.stalls->len, "seed %u", seed);
  for (guint index = 0; index < model->got.stalls->len; index++) {
    int64_t error_ns = g_array_index(model->got.stalls, int64_t, index) -
                       g_array_index(model->expected.stalls, int64_t, index);
    cr_assert_lt(ABS(error_ns), 6 * NS_PER_MS, "seed %u: off by %ld ns", seed, error_ns);
  }
}

// From a loop that never rests and turns in microseconds, to one that is mostly idle.
static void play_load(struct model *model) {
  int32_t busy_ns = 4000 << g_rand_int_range(model->random, 0, 10);
  int32_t idle_ns = g_rand_boolean(model->random) ? 20000 << g_rand_int_range(model->random, 0, 11) : 0;
  end_wait(model, 3 * NS_PER_MS);
  for (int round = 0; round < 8; round++) {
    for (int64_t end_ns = model->now.time_ns + 60 * NS_PER_MS; model->now.time_ns < end_ns;)
      tick(model, g_rand_int_range(model->random, 1, busy_ns),
           idle_ns && g_rand_boolean(model->random) ? g_rand_int_range(model->random, 1, idle_ns) : 0);
    int64_t long_ms =
        round % 2 ? g_rand_int_range(model->random, 56, 400) : g_rand_int_range(model->random, 5, 44);
    tick(model, long_ms * NS_PER_MS, g_rand_boolean(model->random) ? idle_ns : 0);
  }
  finish(model);
}

Test(watcher, ticks_and_idle_time_are_exact_and_stalls_are_within_6_ms) {
  for (guint32 seed = 0; seed < 300; seed++) {
    struct model model;
    begin(&model, seed, true);
    play_load(&model);
    cr_assert_eq(model.gaps, 0, "seed %u", seed);
    cr_assert_eq(model.got.iterations, model.expected.iterations, "seed %u", seed);
    cr_assert_lt(ABS(model.got.idle_ns - model.expected.idle_ns), 10 * NS_PER_US, "seed %u", seed);
    assert_same_stalls(&model, seed);
    clear(&model);
  }
}

Test(watcher, a_libuv_that_counts_no_ticks_still_shows_its_stalls) {
  for (guint32 seed = 0; seed < 100; seed++) {
    struct model model;
    begin(&model, seed, false);
    play_load(&model);
    assert_same_stalls(&model, seed);
    clear(&model);
  }
}

Test(watcher, late_looks_at_a_loop_that_never_rests_are_gaps_and_no_stalls) {
  for (int counts = 0; counts < 2; counts++) {
    struct model model;
    begin(&model, 1, counts);
    model.late_ns = 200 * NS_PER_MS;
    end_wait(&model, 1);
    for (int count = 0; count < 1000; count++) tick(&model, NS_PER_MS, 0);
    finish(&model);
    cr_assert(model.gaps > 0 && model.got.stalls->len == 0);
    clear(&model);
  }
}

Test(watcher, a_stall_between_two_waits_is_exact_however_late_the_look) {
  struct model model;
  begin(&model, 1, true);
  model.late_ns = 500 * NS_PER_MS;
  end_wait(&model, 20 * NS_PER_MS);
  pass_time(&model, 123456789);
  finish(&model);
  cr_assert(model.got.stalls->len == 1 && g_array_index(model.got.stalls, int64_t, 0) == 123456789);
  clear(&model);
}

Test(watcher, a_wait_that_a_signal_interrupts_is_idle_all_the_same) {
  struct model model;
  begin(&model, 1, true);
  pass_time(&model, 302 * NS_PER_MS);
  model.now.wait_start_ns = model.now.time_ns;
  end_wait(&model, 10 * NS_PER_US);
  tick(&model, 100 * NS_PER_MS, NS_PER_MS);
  finish(&model);
  assert_same_stalls(&model, 1);
  clear(&model);
}

Test(watcher, ticks_that_are_merged_keep_their_own_lag) {
  struct model model;
  begin(&model, 1, true);
  end_wait(&model, 1);
  for (int count = 0; count < 100000; count++) tick(&model, 2000, 0);
  finish(&model);
  cr_assert_lt(model.got.longest_lag_ns, 20 * NS_PER_US);
  clear(&model);
}
