// A seeded model of libuv plays events into the fold, and keeps its own account of what should come out.
#include "collector/fold/loop_fold.h"

#include <criterion/criterion.h>
#include <glib.h>

#define STALL_NS (50 * NS_PER_MS)

struct account {
  int64_t state_ns[PHASE_STATES], iterations, stalls, stalled_ns, longest_lag_ns;
};

struct model {
  GRand *random;
  struct loop_fold fold;
  bool phases;
  int64_t now, span_start, tick_end, gap_ns;
  uint32_t count;
  struct account expected, got;
};

static void on_tick(void *owner, const struct tick *tick) {
  struct model *model = owner;
  cr_assert_geq(tick->start_ns, model->tick_end);
  model->gap_ns -= tick->start_ns - model->tick_end;
  model->tick_end = tick_end_ns(tick);
  for (int segment = 0; segment < SEGMENT_COUNT; segment++)
    model->got.state_ns[segment_phase(segment)] += tick->segment_ns[segment];
  model->got.iterations += tick->iterations;
  model->got.longest_lag_ns = MAX(model->got.longest_lag_ns, tick->lag_ns);
}

static void on_span(void *owner, const struct span *span) {
  struct model *model = owner;
  model->got.stalls += span->kind == EPISODE_STALL;
  if (span->kind == EPISODE_STALL) model->got.stalled_ns += span->end_ns - span->start_ns;
}

static bool chance(struct model *model, double odds) {
  return g_rand_double(model->random) < odds;
}

static void spend(struct model *model, enum phase phase, int64_t ns) {
  model->now += ns;
  model->expected.state_ns[model->phases || phase == PHASE_WAIT ? phase : PHASE_UNKNOWN] += ns;
}

static void work(struct model *model, enum phase phase) {
  spend(model, phase, g_rand_int_range(model->random, 1, chance(model, 0.02) ? 120 * NS_PER_MS : 5000));
}

static void emit(struct model *model, enum event_kind kind, uint32_t value) {
  struct event_wait event = {event_head(kind, 0, sizeof event, value), .iterations = model->count};
  event.head.flags = EVENT_HAS_DEPTHS;
  loop_fold_event(&model->fold, &event.head, model->now);
}

static void maybe_phase(struct model *model, enum phase phase) {
  if (!chance(model, 0.5)) return;
  if (model->phases) emit(model, (enum event_kind)phase, 1);
  work(model, phase);
}

static void end_span(struct model *model) {
  int64_t length = model->now - model->span_start;
  model->expected.stalls += length >= STALL_NS;
  model->expected.stalled_ns += length >= STALL_NS ? length : 0;
  model->expected.longest_lag_ns = MAX(model->expected.longest_lag_ns, length);
}

static void wait_once(struct model *model, bool blocks, uint32_t ready) {
  end_span(model);
  emit(model, EVENT_WAIT, blocks ? -1u : 0);
  if (blocks) spend(model, PHASE_WAIT, g_rand_int_range(model->random, 1, NS_PER_S));
  emit(model, EVENT_WAKE, ready);
  model->span_start = model->now;
}

static void iterate(struct model *model) {
  bool timers_last = model->fold.counts_iterations;
  if (!timers_last) maybe_phase(model, PHASE_TIMERS);
  for (int phase = PHASE_PENDING; phase < PHASE_POLL; phase++) maybe_phase(model, phase);
  model->count++;
  model->expected.iterations++;
  if (model->phases) emit(model, EVENT_POLL, 0);
  spend(model, PHASE_POLL, 100);
  if (chance(model, 0.5)) wait_once(model, false, 0);
  do {
    wait_once(model, chance(model, 0.5), 1);
    work(model, PHASE_POLL);
  } while (chance(model, 0.1));
  maybe_phase(model, PHASE_PENDING);
  maybe_phase(model, PHASE_CHECK);
  maybe_phase(model, PHASE_CLOSING);
  if (timers_last) maybe_phase(model, PHASE_TIMERS);
}

// Events go missing for longer than any stall, and come back as a wait ends.
static void lose_events(struct model *model) {
  end_span(model);
  loop_fold_stop(&model->fold, model->now);
  model->now += 10 * NS_PER_S;
  model->gap_ns += 10 * NS_PER_S;
  model->span_start = model->now;
  emit(model, EVENT_WAKE, 1);
}

Test(loop_fold, every_nanosecond_tick_and_stall_is_accounted_for) {
  for (guint32 seed = 0; seed < 300; seed++) {
    struct model model = {.random = g_rand_new_with_seed(seed), .phases = seed % 3};
    model.fold = (struct loop_fold){&model,   on_tick,          on_span,
                                    STALL_NS, .is_libuv = true, .counts_iterations = seed % 3 < 2};
    for (int tick = 0; tick < 300; tick++) {
      if (!tick) emit(&model, EVENT_WAKE, 1);
      iterate(&model);
      if (chance(&model, 0.02)) lose_events(&model);
    }
    end_span(&model);
    loop_fold_stop(&model.fold, model.now);
    cr_assert_arr_eq(&model.got, &model.expected, sizeof model.got, "seed %u", seed);
    cr_assert_eq(model.gap_ns, model.now - model.tick_end, "seed %u", seed);
    g_rand_free(model.random);
  }
}

Test(loop_fold, time_past_a_timeout_is_lag_but_no_stall) {
  struct model model = {0};
  model.fold = (struct loop_fold){&model, on_tick, on_span, STALL_NS};
  emit(&model, EVENT_WAIT, 200);
  model.now = 501 * NS_PER_MS;
  emit(&model, EVENT_WAKE, 0);
  loop_fold_stop(&model.fold, model.now + 2 * NS_PER_MS);
  cr_assert_eq(model.got.longest_lag_ns, 302 * NS_PER_MS);
  cr_assert_eq(model.got.stalls, 0);
}

Test(loop_fold, a_loop_that_was_found_waiting_has_a_tick_if_it_wakes_before_its_end) {
  for (int wakes = 0; wakes < 2; wakes++) {
    struct model model = {.now = NS_PER_S};
    model.fold =
        (struct loop_fold){&model, on_tick, on_span, STALL_NS, .is_libuv = true, .counts_iterations = true};
    loop_fold_begin(&model.fold, PHASE_WAIT, 0, true);
    if (wakes) emit(&model, EVENT_WAKE, 0);
    loop_fold_finish(&model.fold, 2 * NS_PER_S);
    cr_assert_eq(model.got.iterations, wakes);
  }
}

Test(loop_fold, a_look_that_is_behind_the_kernels_news_counts_no_tick_twice) {
  struct model model = {.count = 100};
  model.fold =
      (struct loop_fold){&model, on_tick, on_span, STALL_NS, .is_libuv = true, .counts_iterations = true};
  emit(&model, EVENT_WAIT, 0);
  for (uint32_t count = 98; count <= 110; count += 12) {
    model.now += NS_PER_MS;
    emit(&model, EVENT_WAKE, 1);
    struct event_wait seen = {event_head(EVENT_WAIT, 0, sizeof seen, 0), .iterations = count};
    seen.head.flags = EVENT_HAS_DEPTHS | EVENT_MERGED;
    loop_fold_event(&model.fold, &seen.head, model.now);
  }
  loop_fold_stop(&model.fold, model.now);
  cr_assert_eq(model.got.iterations, 11);
}
