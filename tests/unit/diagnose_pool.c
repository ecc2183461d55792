#include <criterion/criterion.h>

#include "collector/diagnose/pool_jam.h"

#define MS NS_PER_MS

enum { HASH, READ, LOOKUP, MOST_WORK = 16 };

static struct pool_fold fold;
static struct pool_jam jam;
static struct work work[MOST_WORK + 1];  // by id
static int64_t work_count;
static struct pool_depth depth;

static struct work_facts describe(void *owner, const struct event_queued *event, int32_t submitter) {
  static const char *const kinds[] = {"crypto.pbkdf2", "fs.read", "dns.lookup"};
  return (struct work_facts){kinds[event->operation], .slow = event->operation == LOOKUP, .loop = 1};
}

static struct event_queued queued(uint64_t item, int kind) {
  return (struct event_queued){event_head(EVENT_QUEUED, 0, offsetof(struct event_queued, text), 0), item,
                               .operation = kind};
}

static bool read_item(void *owner, uint64_t item, struct event_queued *event) {
  *event = queued(item, READ);
  return true;
}

static void on_work(void *owner, struct work *changed) {
  if (!changed->id) changed->id = ++work_count;
  work[changed->id] = *changed;
}

static void on_depth(void *owner, const struct pool_depth *changed) {
  depth = *changed;
}

static void on_start(void *owner, const struct pool_request *request, int64_t ns) {
  pool_jam_started(&jam, request, ns);
}

static void on_finish(void *owner, const struct pool_request *request, int64_t ns) {
  pool_jam_finished(&jam, request, ns);
}

static void set_up(void) {
  static const struct pool_hooks hooks = {describe, read_item, on_work, on_depth, on_start, on_finish};
  fold.hooks = &hooks;
  pool_fold_init(&fold);
  fold.threads = 2;
  jam = (struct pool_jam){.pool = &fold, .threshold_ns = 50 * MS};
  pool_fold_set_traced(&fold, true, 0);
}

static void tear_down(void) {
  pool_jam_close(&jam);
  pool_fold_clear(&fold);
}

static void queue(int64_t ms, uint64_t item, int kind) {
  struct event_queued event = queued(item, kind);
  pool_fold_event(&fold, 1, &event.head, ms * MS);
}

static void step(int64_t ms, enum event_kind kind, uint64_t item, int32_t tid) {
  struct event_work event = {event_head(kind, 0, sizeof event, 0), item};
  pool_fold_event(&fold, tid, &event.head, ms * MS);
}

static void run(int64_t ms, uint64_t item, int kind, int32_t tid) {
  queue(ms, item, kind);
  step(ms, EVENT_STARTED, item, tid);
}

static void expect_jam(const char *wanted) {
  g_autofree char *detail = pool_jam_verdict(&jam).detail;
  cr_expect_str_eq(detail, wanted, "%s", detail);
}

TestSuite(pool, .init = set_up, .fini = tear_down);

Test(pool, work_is_timed_from_queue_to_callback) {
  queue(1, 100, READ);
  cr_expect(depth.queued == 1 && depth.running == 0);
  step(2, EVENT_STARTED, 100, 7);
  cr_expect(depth.queued == 0 && depth.running == 1);
  step(5, EVENT_FINISHED, 0, 7);
  cr_expect(depth.running == 0 && depth.finished == 1);
  step(9, EVENT_CALLED_BACK, 100, 1);
  cr_assert(work_count == 1 && work[1].closed && work[1].worker == 1 && !depth.finished);
  cr_expect(work[1].queued_ns == MS && work[1].started_ns == 2 * MS && work[1].finished_ns == 5 * MS &&
            work[1].called_back_ns == 9 * MS);
}

Test(pool, what_is_outstanding_when_events_stop_is_closed_with_no_end) {
  run(1, 100, READ, 7);
  pool_fold_set_traced(&fold, false, 3 * MS);
  cr_expect(work[1].closed && work[1].finished_ns == UNMEASURED && depth.queued == UNMEASURED);
}

Test(pool, a_full_pool_names_what_held_it_and_what_waited) {
  run(0, 100, HASH, 7);
  run(0, 200, HASH, 8);
  queue(10, 300, READ);
  cr_expect_not(pool_jam_update(&jam, 59 * MS));
  cr_expect(pool_jam_update(&jam, 60 * MS));
  step(210, EVENT_FINISHED, 100, 7);
  step(210, EVENT_STARTED, 300, 7);
  expect_jam("all 2 workers held by crypto.pbkdf2; waiting: fs.read (1) up to 200ms");
  cr_expect(jam.start_ns == 10 * MS && jam.end_ns == 210 * MS);
  cr_expect(!pool_jam_is_over(&jam, 250 * MS) && pool_jam_is_over(&jam, 400 * MS));
}

Test(pool, a_wait_while_a_worker_was_free_is_no_jam) {
  run(0, 100, HASH, 7);
  queue(0, 300, READ);
  step(500, EVENT_STARTED, 300, 8);
  cr_expect_not(jam.open);
}

Test(pool, lookups_jam_in_half_of_it) {
  run(0, 100, LOOKUP, 7);
  queue(0, 200, LOOKUP);
  cr_assert(pool_jam_update(&jam, 80 * MS));
  expect_jam("the 1 worker that lookups may use held by dns.lookup; waiting: dns.lookup (1) up to 80ms");
}

static void survey(int64_t ms, uint64_t first, uint64_t second) {
  g_autoptr(GArray) sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting));
  g_array_append_vals(sightings, (struct sighting[]){{first}, {second}}, 2);
  pool_fold_survey(&fold, sightings, false, ms * MS);
}

Test(pool, surveys_find_a_queue_that_stands_still_but_not_one_whose_memory_is_reused) {
  pool_fold_set_traced(&fold, false, 0);
  for (int ms = 0; ms <= 400; ms += 50) {
    survey(ms, ms % 100 ? 100 : 200, ms % 100 ? 200 : 100);
    cr_expect_not(pool_jam_update(&jam, ms * MS));
  }
  for (int ms = 450; ms <= 700; ms += 50) survey(ms, 100, 200);
  cr_expect(pool_jam_update(&jam, 700 * MS));
}
