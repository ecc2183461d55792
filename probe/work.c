// Follows threadpool requests. libuv starts them and calls them back through indirect calls that are too
// short to redirect, so as each item is queued its two private function pointers are swapped for ours.
#include "probe/probe.h"

struct item;
typedef void work_function(struct item *item);
typedef void done_function(struct item *item, int status);

// The start of libuv's struct uv__work.
struct item {
  work_function *work;
  done_function *done;
};

// An item has no room for the pair that it had, but a libuv has only five pairs, so each gets its own
// wrappers.
#define PAIRS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
enum { PAIR_COUNT = 16 };

static struct {
  work_function *_Atomic work;
  done_function *_Atomic done;
} originals[PAIR_COUNT];

static void emit(enum event_kind kind, struct item *item, u32 value) {
  struct ring *ring = probe_listening();
  struct event_work *event = ring ? probe_reserve(ring, &probe_self.work_events, sizeof *event) : NULL;
  if (!event) return;
  *event = (struct event_work){event_head(kind, probe_now(ring), sizeof *event, value), (u64)item};
  probe_commit(&probe_self.work_events, sizeof *event);
}

static __attribute__((noinline)) void run_work(struct item *item, size_t pair) {
  emit(EVENT_STARTED, item, 0);
  originals[pair].work(item);
  emit(EVENT_FINISHED, item, 0);
}

static __attribute__((noinline)) void run_done(struct item *item, int status, size_t pair) {
  emit(EVENT_CALLED_BACK, item, status != 0);
  originals[pair].done(item, status);
}

#define DEFINE_WRAPPERS(pair)                              \
  static void work_##pair(struct item *item) {             \
    run_work(item, pair);                                  \
  }                                                        \
  static void done_##pair(struct item *item, int status) { \
    run_done(item, status, pair);                          \
  }
#define LIST_WRAPPERS(pair) {work_##pair, done_##pair},
PAIRS(DEFINE_WRAPPERS)
static const struct item wrappers[PAIR_COUNT] = {PAIRS(LIST_WRAPPERS)};

static bool wrap(struct item *item) {
  for (size_t pair = 0; pair < PAIR_COUNT; pair++) {
    work_function *work = atomic_load(&originals[pair].work);
    if (!work && atomic_compare_exchange_strong(&originals[pair].work, &work, item->work)) work = item->work;
    if (work != item->work) continue;
    if (!originals[pair].done) originals[pair].done = item->done;
    if (originals[pair].done != item->done) continue;
    *item = wrappers[pair];
    return true;
  }
  return false;
}

void probe_submit(void *first, long second, void (*original)(void *, long), u64 item) {
  // Wrapped even while nobody listens, so that a collector that comes later sees it end.
  if (wrap((struct item *)item)) {
    if (unlikely(!probe_process->started)) probe_start(0);
    struct ring *ring = probe_listening();
    struct event_queued *event = ring ? probe_reserve(ring, &probe_self.work_events, sizeof *event) : NULL;
    if (event) {
      event_fill_queued(event, probe_now(ring), item);
      probe_commit(&probe_self.work_events, event->head.words * sizeof(u64));
    }
  }
  original(first, second);
}
