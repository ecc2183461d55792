#include <signal.h>

#include "collector/diagnose/limits.h"
#include "collector/diagnose/load.h"
#include "tests/unit/diagnose_fixture.h"

#define MB INT64_C(1000000)
#define FORMATTING \
  { 300, "v8::internal::Builtin_NumberFormatConstructor < format@/srv/app.js:3" IN_LOOP }
#define IN_RUNTIME(count) \
  { count, "llhttp_execute < uv__io_poll < uv_run" }

static struct load_window window(int busy_percent, int64_t turns, int64_t with_io, int64_t with_several) {
  int64_t busy_ns = LOAD_WINDOW_NS * busy_percent / 100;
  return (struct load_window){LOAD_WINDOW_NS,
                              {.busy_ns = busy_ns,
                               .poll_ns = with_io ? busy_ns : 0,
                               .turns = turns,
                               .wakes = turns,
                               .wakes_with_io = with_io,
                               .wakes_with_several = with_several},
                              .moved_data = with_io > 0};
}

// It takes the evidence.
static const char *judged(struct load_window each, int count, struct evidence evidence, bool is_worker) {
  struct load_spell spell = {0};
  while (count-- && load_window_is_busy(&each)) load_spell_add(&spell, &each);
  g_auto(scoped_verdict) verdict = {0};
  const char *text =
      load_spell_judge(&spell, &evidence, NODE_SETTING, is_worker, &verdict) ? summary(&verdict) : "nothing";
  evidence_clear(&evidence);
  return text;
}

#define expect_text(got, wanted)                                \
  do {                                                          \
    const char *text = got;                                     \
    cr_expect_str_eq(text, wanted, "%s, not %s", text, wanted); \
  } while (0)

Test(load, busy_needs_two_thirds_for_two_seconds_under_one_function) {
  expect_text(judged(window(75, 50, 0, 0), 4, NODE_EVIDENCE(FORMATTING, IN_RUNTIME(100)), false),
              "loop-busy in format:3 (75% busy; 75% of the busy time in this function, above all new "
              "Intl.NumberFormat)");
  expect_text(judged(window(60, 50, 0, 0), 40, NODE_EVIDENCE(FORMATTING), false), "nothing");
  expect_text(judged(window(75, 50, 0, 0), 3, NODE_EVIDENCE(FORMATTING), false), "nothing");
  expect_text(judged(window(75, 50, 0, 0), 4, NODE_EVIDENCE(FORMATTING, IN_RUNTIME(400)), false), "nothing");
  expect_text(judged(window(75, 50, 0, 0), 4, NODE_EVIDENCE(FORMATTING), true), "nothing");
  struct load_window stalling = window(90, 5, 0, 0);
  stalling.stalled_ns = 400 * MS;
  expect_text(judged(stalling, 10, NODE_EVIDENCE(FORMATTING), false), "nothing");
}

Test(load, saturated_needs_five_seconds_with_io_waiting) {
  expect_text(judged(window(99, 500, 500, 400), 10, NODE_EVIDENCE(IN_RUNTIME(500)), false),
              "loop-saturated (99% busy, with I/O waiting)");
  expect_text(judged(window(99, 500, 500, 400), 9, NODE_EVIDENCE(IN_RUNTIME(500)), false), "nothing");
  expect_text(judged(window(99, 500, 0, 0), 20, NODE_EVIDENCE(IN_RUNTIME(500)), false), "nothing");
}

Test(load, spinning_gets_nothing_done) {
  expect_text(judged(window(100, 200000, 0, 0), 4,
                     NODE_EVIDENCE({20, "poll@/srv/app.js:3" IN_LOOP}, IN_RUNTIME(180)), false),
              "spinning in poll:3 (it turned 400 thousand times a second, and read and wrote nothing)");
  expect_text(judged(window(100, 200000, 200000, 0), 4, NODE_EVIDENCE(IN_RUNTIME(200)), false), "nothing");
  cr_expect(g_str_has_prefix(
      judged(window(100, 20000, 0, 0), 4, NODE_EVIDENCE(FORMATTING, IN_RUNTIME(50)), false), "loop-busy"));
}

Test(load, connections_that_wait_many_ticks_are_a_backlog) {
  struct accept_spell spell = {0};
  struct load_window slow = window(95, 20, 20, 0), quick = window(95, 5000, 5000, 0);
  cr_expect_not(accept_spell_add(&spell, &quick, 100, 150, 50 * MS));
  cr_expect_not(accept_spell_add(&spell, &slow, 0, 150, 50 * MS));
  cr_expect_not(accept_spell_add(&spell, &slow, UNMEASURED, 150, 50 * MS));
  g_auto(scoped_verdict) verdict = {0};
  cr_expect(accept_spell_add(&spell, &slow, 100, 120, 50 * MS));
  cr_expect_not(accept_spell_judge(&spell, &(struct evidence){0}, NODE_SETTING, &verdict));
  cr_expect(accept_spell_add(&spell, &slow, 80, 100, 50 * MS));
  cr_assert(accept_spell_judge(&spell, &(struct evidence){0}, NODE_SETTING, &verdict));
  expect_summary(&verdict,
                 "accept-backlog (up to 120 connections waited to be accepted, the last for about 3.0s, as "
                 "libuv accepts one in each tick of 25.0ms)");
}

// The verdict on readings that are a second apart.
static const char *judged_limit(enum limit limit, const struct strain *readings, size_t count) {
  struct limit_spell spell = {0};
  for (size_t index = 1; index < count; index++) {
    struct strain before = readings[index - 1], now = readings[index];
    before.vitals.time_ns = (now.vitals.time_ns = (int64_t)index * NS_PER_S) - NS_PER_S;
    if (!limit_spell_add(&spell, limit, &before, &now)) spell = (struct limit_spell){0};
  }
  if (!spell.confirmed) return "nothing";
  g_auto(scoped_verdict) verdict = limit_verdict(&spell, limit, NODE_SETTING, NULL);
  cr_expect_not_null(verdict.advice);
  return summary(&verdict);
}

#define LIMIT(limit, ...)                             \
  judged_limit(limit, (struct strain[]){__VA_ARGS__}, \
               sizeof((struct strain[]){__VA_ARGS__}) / sizeof(struct strain))
#define OPEN(count, limit)                                                                \
  {                                                                                       \
    .vitals.value = { [VITAL_DESCRIPTORS] = (count), [VITAL_DESCRIPTOR_LIMIT] = (limit) } \
  }
#define HEAP(mb, gc_ms)                    \
  {                                        \
    .vitals.value = {                      \
      [VITAL_HEAP_BYTES] = (mb)*MB,        \
      [VITAL_HEAP_LIMIT_BYTES] = 100 * MB, \
      [VITAL_GC_NS] = (gc_ms)*MS           \
    }                                      \
  }
#define FAULTS(count, ms) \
  { .vitals.value[VITAL_MAJOR_FAULTS] = (count), .paging_ns = (ms)*MS }
#define UNSENT(mb) \
  { .fullest_unsent_bytes = (mb)*MB }

Test(limits, descriptors) {
  expect_text(LIMIT(LIMIT_DESCRIPTORS, OPEN(50, 100), OPEN(99, 100)),
              "descriptor-limit (99 descriptors are open, and the limit is 100)");
  expect_text(LIMIT(LIMIT_DESCRIPTORS, OPEN(50, 100), OPEN(90, 100)), "nothing");
  expect_text(LIMIT(LIMIT_DESCRIPTORS, OPEN(50, UNMEASURED), OPEN(90, UNMEASURED)), "nothing");
}

Test(limits, heap) {
  expect_text(LIMIT(LIMIT_HEAP, HEAP(60, 0), HEAP(80, 500), HEAP(82, 1000)),
              "heap-limit (its heap held 82 MB, of a limit of 100 MB; garbage collection took about 50% of "
              "the time)");
  expect_text(LIMIT(LIMIT_HEAP, HEAP(60, 0), HEAP(80, 10), HEAP(82, 20)), "nothing");
  expect_text(LIMIT(LIMIT_HEAP, HEAP(30, 0), HEAP(30, 900), HEAP(30, 1800)), "nothing");
}

Test(limits, paging) {
  expect_text(LIMIT(LIMIT_PAGING, FAULTS(0, 0), FAULTS(400, 300), FAULTS(900, 800)),
              "paging (900 major page faults, which took about 40% of the time)");
  expect_text(LIMIT(LIMIT_PAGING, FAULTS(0, 0), FAULTS(400, 10), FAULTS(900, 20)), "nothing");
  expect_text(LIMIT(LIMIT_PAGING, FAULTS(0, 0), FAULTS(12000, 10), FAULTS(24000, 10)),
              "paging (24000 major page faults, which took about 12% of the time)");
  expect_text(LIMIT(LIMIT_PAGING, FAULTS(0, 0), FAULTS(12000, 0), FAULTS(24000, 0)), "nothing");
}

Test(limits, unsent_data_that_grows_but_not_one_large_reply) {
  expect_text(LIMIT(LIMIT_UNSENT, UNSENT(0), UNSENT(5), UNSENT(10), UNSENT(15), UNSENT(20), UNSENT(20)),
              "write-backlog (20 MB piled up, written faster than the peer reads)");
  expect_text(LIMIT(LIMIT_UNSENT, UNSENT(0), UNSENT(200), UNSENT(200), UNSENT(150), UNSENT(150), UNSENT(100)),
              "nothing");
}

static const char *judged_death(struct strain last, int signal, bool oom_killed) {
  g_auto(scoped_verdict) verdict = {0};
  return limit_verdict_on_death(&last, (struct death){signal, oom_killed}, NODE_SETTING, &verdict)
             ? cause_name(verdict.cause)
             : "nothing";
}

Test(limits, a_death_is_for_lack_of_memory_only_on_evidence) {
  expect_text(judged_death((struct strain)HEAP(90, 0), SIGABRT, false), "heap-limit");
  expect_text(judged_death((struct strain){.dying_ns = MS}, UNMEASURED, false), "heap-limit");
  expect_text(judged_death((struct strain)HEAP(10, 0), SIGKILL, true), "heap-limit");
  expect_text(judged_death((struct strain)HEAP(10, 0), SIGABRT, false), "nothing");
  expect_text(judged_death((struct strain)HEAP(90, 0), SIGKILL, false), "nothing");
  expect_text(judged_death((struct strain)HEAP(10, 0), SIGTERM, true), "nothing");
}
