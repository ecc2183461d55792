#include "collector/source/watcher.h"

#include <glib.h>

enum {
  MOST_TICKS_A_LOOK = 8,  // more are merged into this many
  FULL_BATCH = 1024,      // of events, after which libuv waits again in the same iteration
  MOST_TURNS = 1 << 29,
};
// libuv reads the time a little before it writes it.
#define SLACK_NS (100 * NS_PER_US)
// What a span that is not yet a stall may gain by an estimate.
#define LONGEST_GUESS_NS (5 * NS_PER_MS)
#define CLOSE_PERIOD_NS (4 * NS_PER_MS)
// By this age a few milliseconds more or less say nothing.
#define HANG_NS (10 * NS_PER_S)

// The time between two looks, in order: the rest of a wait or of a span that was under way, whole spans with
// waits between them, and the beginning of a span or of a wait that still is.
struct interval {
  int64_t end_ns;  // the second look, or the start of the wait that it found
  int64_t idle_ns, busy_ns;
  int64_t waits;  // that began and ended in it
  bool lost_idle;
  int64_t tail_ns, head_ns;
  int64_t spans, spans_ns;
};

static void emit_wait(struct watcher *watcher, const struct look *look, int64_t ns, int timeout_ms,
                      uint64_t iterations) {
  struct event_wait wait = {.head = event_head(EVENT_WAIT, 0, sizeof wait, (u32)timeout_ms),
                            .iterations = (u32)iterations,
                            .watched = look->watched,
                            .timers = look->timers,
                            .handles = look->handles,
                            .requests = look->requests};
  wait.head.flags = EVENT_HAS_DEPTHS | EVENT_MERGED;
  watcher->emit(watcher->owner, &wait.head, ns);
}

static void emit_wake(struct watcher *watcher, int64_t ns, int64_t ready) {
  struct event wake = event_head(EVENT_WAKE, 0, sizeof wake, (u32)CLAMP(ready, 0, FULL_BATCH));
  wake.flags = ready == UNMEASURED ? EVENT_UNCOUNTED : 0;
  watcher->span_start_ns = ns;
  watcher->emit(watcher->owner, &wake, ns);
}

void watcher_begin(struct watcher *watcher, const struct look *look, int64_t span_start_ns) {
  watcher->last = *look;
  watcher->span_start_ns = span_start_ns;
  watcher->events_told = look->events;
}

void watcher_catch_up(struct watcher *watcher) {
  const struct look *look = &watcher->last;
  emit_wait(watcher, look, look->waiting ? look->wait_start_ns : look->time_ns,
            look->waiting ? look->timeout_ms : 0, look->iterations);
  if (!look->waiting) emit_wake(watcher, look->time_ns, UNMEASURED);
}

// The least that the span under way has lasted.
static int64_t age_by_clock(const struct look *look) {
  return look->time_ns - look->clock_ns - NS_PER_MS;
}

static void split_idle_from_busy(const struct look *last, const struct look *now, struct interval *interval) {
  interval->end_ns = now->waiting ? CLAMP(now->wait_start_ns, last->time_ns, now->time_ns) : now->time_ns;
  int64_t length = interval->end_ns - last->time_ns, idle_ns = now->idle_ns - last->idle_ns;
  if (last->waiting) {
    idle_ns -= last->time_ns - last->wait_start_ns;
    // When a signal interrupts a wait, libuv forgets how long that had lasted.
    interval->lost_idle = idle_ns < -SLACK_NS;
    if (interval->lost_idle) idle_ns = length - (now->waiting ? 0 : MAX(age_by_clock(now), 0));
  } else if (idle_ns > length + SLACK_NS) {
    idle_ns = 0;  // the last look fell between libuv's two writes, and that wait has been counted
  }
  interval->idle_ns = CLAMP(idle_ns, 0, length);
  interval->busy_ns = length - interval->idle_ns;
}

static int64_t count_waits(const struct watcher *watcher, const struct look *now,
                           const struct interval *interval) {
  const struct look *last = &watcher->last;
  // An iteration is counted just before its wait, and a look may fall between the two.
  bool waited = !last->waiting && (interval->idle_ns > 0 || now->events - last->events >= FULL_BATCH);
  if (watcher->counts_iterations)
    return MAX((int64_t)MIN(now->iterations - last->iterations, MOST_TURNS) - now->waiting, waited);
  // With no count, a clock that has been set again is the only sign of a wait that could not block.
  bool set_again =
      last->waiting ? age_by_clock(now) + 2 * NS_PER_MS < interval->busy_ns : now->clock_ns != last->clock_ns;
  return waited || (set_again && !now->waiting);
}

// A span that was long already has most likely had whatever the others do not usually need.
static int64_t estimate_tail(const struct watcher *watcher, int64_t shared_ns, int64_t others) {
  int64_t age_ns = watcher->last.time_ns - watcher->span_start_ns, equal_ns = shared_ns / (others + 1);
  if (!others || age_ns < 2 * MAX(watcher->usual_span_ns, NS_PER_MS)) return equal_ns;
  int64_t spare_ns = shared_ns - others * watcher->usual_span_ns;
  return MAX(equal_ns, age_ns >= watcher->stall_ns ? spare_ns : MIN(spare_ns, LONGEST_GUESS_NS));
}

static bool share_busy_time(struct watcher *watcher, const struct look *now, struct interval *interval) {
  bool has_tail = !watcher->last.waiting, has_head = !now->waiting;
  int64_t busy_ns = interval->busy_ns, sharers = interval->waits + 1 - has_head;
  if (has_head)
    interval->head_ns =
        CLAMP(age_by_clock(now), MIN(busy_ns / (sharers + 1), sharers ? NS_PER_MS : busy_ns), busy_ns);
  int64_t shared_ns = busy_ns - interval->head_ns;
  if (shared_ns >= watcher->stall_ns && (sharers > 1 || !watcher->counts_iterations)) return false;
  interval->spans = sharers - has_tail;
  if (has_tail) interval->tail_ns = estimate_tail(watcher, shared_ns, interval->spans);
  interval->spans_ns = shared_ns - interval->tail_ns;
  if (interval->spans) watcher->usual_span_ns = MIN(interval->spans_ns / interval->spans, watcher->stall_ns);
  return true;
}

// libuv counts events after their callbacks, so some go to the wake after their own.
static int64_t take_ready(struct watcher *watcher, const struct look *now, int64_t wakes) {
  int64_t events = (int64_t)MIN(now->events - watcher->events_told, INT32_MAX);
  watcher->events_told = now->events;
  return watcher->counts_iterations ? (events + wakes / 2) / wakes : UNMEASURED;
}

// A wait that shares the idle time with others is not made to overrun its timeout by that.
static int64_t first_wait_ns(const struct look *last, const struct interval *interval) {
  if (!last->waiting) return 0;
  int64_t share_ns = interval->idle_ns / (interval->waits + 1);
  if (!interval->waits || last->timeout_ms < 0) return share_ns;
  return CLAMP(last->wait_start_ns + last->timeout_ms * NS_PER_MS - last->time_ns, 0, share_ns);
}

static void emit_interval(struct watcher *watcher, const struct look *now, const struct interval *interval) {
  const struct look *last = &watcher->last;
  int64_t ready = take_ready(watcher, now, interval->waits + last->waiting);
  int64_t spans = MIN(interval->spans, MOST_TICKS_A_LOOK),
          waits = interval->waits - (interval->spans - spans);
  int64_t first_ns = first_wait_ns(last, interval), ns = last->time_ns + first_ns;
  int64_t wait_ns = waits ? (interval->idle_ns - first_ns) / waits : 0;
  if (last->waiting) emit_wake(watcher, ns, ready);
  // The span that was under way is one tick, and the whole ones share the others.
  uint64_t turns = MIN(now->iterations - last->iterations, MOST_TURNS), first = !last->waiting && turns;
  for (int64_t wait = 0, ended = 0; wait < waits; wait++) {
    bool is_tail = !wait && !last->waiting;
    ended += !is_tail;
    ns += is_tail ? interval->tail_ns : interval->spans_ns / spans;
    uint64_t later = is_tail ? 0 : (turns - first) * (uint64_t)ended / (uint64_t)spans;
    emit_wait(watcher, now, ns, wait_ns ? -1 : 0, last->iterations + first + later);
    ns += wait_ns;
    emit_wake(watcher, ns, ready);
  }
}

bool watcher_step(struct watcher *watcher, const struct look *look) {
  const struct look *last = &watcher->last;
  struct interval interval = {0};
  split_idle_from_busy(last, look, &interval);
  interval.waits = count_waits(watcher, look, &interval);
  bool same_wait = last->waiting && look->waiting && look->iterations == last->iterations &&
                   look->idle_ns == last->idle_ns;
  bool woke = last->waiting || interval.waits;
  if (!same_wait && (woke || look->waiting)) {
    if (!share_busy_time(watcher, look, &interval)) return false;
    if (woke) emit_interval(watcher, look, &interval);
    if (look->waiting) emit_wait(watcher, look, interval.end_ns, look->timeout_ms, look->iterations);
  }
  watcher->last = *look;
  return true;
}

int64_t watcher_period_ns(const struct watcher *watcher, int64_t usual_ns) {
  int64_t age_ns = watcher->last.waiting ? 0 : watcher->last.time_ns - watcher->span_start_ns;
  return age_ns >= watcher->stall_ns / 2 && age_ns < HANG_NS ? MIN(usual_ns, CLOSE_PERIOD_NS) : usual_ns;
}
