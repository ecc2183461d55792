#include "collector/fold/loop_fold.h"

#include <glib.h>

// libuv first asks without blocking when it measures idle time. The two waits are one, if this close
// together.
#define RETRY_NS (50 * NS_PER_US)
// A count that jumps by more belongs to another loop, or was scribbled on.
#define MAX_ITERATIONS (1 << 30)
// A watched count that is behind by no more is an older reading of the same loop's.
#define MOST_TOLD_AHEAD 256u
// The kernel may wake a waiter this share of its timeout late, on purpose.
#define TIMER_SLACK_DIVISOR 200

static void begin_tick(struct loop_fold *fold) {
  static const struct tick empty = {.depth = {[0 ... DEPTH_COUNT - 1] = UNMEASURED}};
  fold->tick = empty;
  fold->tick.start_ns = fold->last_ns;
}

static void complete_depths(const struct loop_fold *fold, struct tick *tick) {
  tick->depth[DEPTH_BACKLOG] = fold->backlog;
  if (!fold->phased || tick->segment_ns[SEGMENT_UNPHASED]) return;
  tick->depth[DEPTH_PENDING] = MAX(tick->depth[DEPTH_PENDING], 0);
  tick->depth[DEPTH_CLOSING] = MAX(tick->depth[DEPTH_CLOSING], 0);
}

static void end_tick(struct loop_fold *fold) {
  struct tick *tick = &fold->tick;
  if (fold->last_ns > tick->start_ns || tick->iterations || tick->lag_ns) {
    complete_depths(fold, tick);
    fold->load.turns += tick->iterations;
    fold->on_tick(fold->owner, tick);
  }
  begin_tick(fold);
}

static void advance(struct loop_fold *fold, int64_t ns) {
  int64_t elapsed = ns - fold->last_ns;
  if (elapsed <= 0) return;
  fold->last_ns = ns;
  fold->tick.segment_ns[fold->segment] += elapsed;
  if (fold->segment == SEGMENT_WAIT) fold->load.idle_ns += elapsed;
  if (fold->segment == SEGMENT_POLL || fold->segment == SEGMENT_UNPHASED) fold->load.poll_ns += elapsed;
  if (fold->segment <= SEGMENT_OUTSIDE) fold->load.outside_ns += elapsed;
  if (fold->segment > SEGMENT_OUTSIDE && fold->segment != SEGMENT_WAIT) fold->load.busy_ns += elapsed;
  fold->span.phase_ns[segment_phase(fold->segment)] += elapsed;
}

// Segments only go forward within a tick.
static void enter(struct loop_fold *fold, enum segment segment) {
  if (segment < fold->segment) end_tick(fold);
  fold->segment = segment;
}

static void begin_span(struct loop_fold *fold, enum episode_kind kind) {
  fold->span = (struct span){.kind = kind, .start_ns = fold->last_ns};
  fold->waiting = false;
}

static void end_span(struct loop_fold *fold) {
  fold->span.end_ns = fold->last_ns;
  if (!fold->waiting && fold->last_ns - fold->span.start_ns >= fold->stall_ns)
    fold->on_span(fold->owner, &fold->span);
}

static bool is_busy(const struct loop_fold *fold) {
  return !fold->waiting && fold->span.kind == EPISODE_STALL;
}

// A delay that ends with no wait is carried by a tick of no length.
static void end_lag_here(struct loop_fold *fold) {
  end_tick(fold);
  fold->tick.lag_ns = fold->last_ns - fold->lag_start_ns;
  end_tick(fold);
}

// The thread is back in its loop. Time outside was a delay only if the loop had something to do.
static void resume(struct loop_fold *fold) {
  if (fold->left_alive) {
    fold->span.kind = EPISODE_STALL;
  } else {
    end_span(fold);
    begin_span(fold, EPISODE_STALL);
    fold->lag_start_ns = fold->last_ns;
  }
  if (fold->segment == SEGMENT_STARTUP) end_tick(fold);
  fold->left_alive = false;
}

static void note_pool(struct loop_fold *fold) {
  if (!fold->pool || !fold->pool->count) return;
  const struct pool_depth *changes = fold->pool->changes;
  size_t low = 0, high = fold->pool->count - 1;
  if (changes[high].time_ns <= fold->last_ns) low = high;
  while (low + 1 < high)
    *(changes[(low + high) / 2].time_ns <= fold->last_ns ? &low : &high) = (low + high) / 2;
  int32_t *depth = fold->tick.depth;
  depth[DEPTH_WORK_QUEUED] = MAX(depth[DEPTH_WORK_QUEUED], changes[low].queued);
  depth[DEPTH_WORK_RUNNING] = MAX(depth[DEPTH_WORK_RUNNING], changes[low].running);
  depth[DEPTH_WORK_FINISHED] = MAX(depth[DEPTH_WORK_FINISHED], changes[low].finished);
}

static int32_t as_depth(int64_t value) {
  return (int32_t)MIN(value, INT32_MAX);
}

static void add_callbacks(struct loop_fold *fold, enum depth depth, uint32_t count) {
  fold->tick.depth[depth] = as_depth((int64_t)MAX(fold->tick.depth[depth], 0) + count);
}

static void on_phase(struct loop_fold *fold, const struct event *event) {
  bool polled = fold->segment >= SEGMENT_POLL_SETUP;
  switch (event->kind) {
  case EVENT_TIMERS:
    enter(fold, polled && fold->counts_iterations ? SEGMENT_TIMERS_LAST : SEGMENT_TIMERS_FIRST);
    break;
  case EVENT_PENDING:
    enter(fold, polled && fold->segment <= SEGMENT_PENDING_AGAIN ? SEGMENT_PENDING_AGAIN : SEGMENT_PENDING);
    add_callbacks(fold, DEPTH_PENDING, event->value);
    break;
  case EVENT_IDLE:
    enter(fold, SEGMENT_IDLE);
    break;
  case EVENT_PREPARE:
    enter(fold, SEGMENT_PREPARE);
    break;
  case EVENT_POLL:
    if (polled) end_tick(fold);
    fold->segment = SEGMENT_POLL_SETUP;
    fold->tick.iterations = 1;
    fold->iterations++;
    break;
  case EVENT_CHECK:
    enter(fold, SEGMENT_CHECK);
    break;
  default:
    enter(fold, SEGMENT_CLOSING);
    add_callbacks(fold, DEPTH_CLOSING, event->value);
  }
  fold->phased = true;
  fold->found_nothing = false;
}

// How many iterations a wait shows to have begun unreported; UNMEASURED if it cannot tell.
static int32_t count_iterations(struct loop_fold *fold, const struct event_wait *wait) {
  if (!fold->counts_iterations || !(wait->head.flags & EVENT_HAS_DEPTHS)) return UNMEASURED;
  uint32_t unseen = wait->iterations - fold->iterations;
  // As watching takes over, the kernel may have told of a few waits that came just after its first look.
  if (G_UNLIKELY(wait->head.flags & EVENT_MERGED) && fold->knows_iterations && -unseen <= MOST_TOLD_AHEAD)
    return 0;
  bool known = fold->knows_iterations && unseen < MAX_ITERATIONS;
  fold->iterations = wait->iterations;
  fold->knows_iterations = true;
  return known ? (int32_t)unseen : UNMEASURED;
}

static void on_wait(struct loop_fold *fold, const struct event_wait *wait) {
  int32_t timeout_ms = (int32_t)wait->head.value, unseen = count_iterations(fold, wait);
  struct tick *tick = &fold->tick;
  end_span(fold);
  bool retries =
      fold->is_libuv && fold->found_nothing && (unseen == 0 || (unseen == UNMEASURED && timeout_ms != 0));
  if (unseen == UNMEASURED) {
    unseen = !fold->phased && !retries;
    // Until libuv's count is read again, it runs ahead by the ticks that were counted without it.
    if (!(wait->head.flags & EVENT_HAS_DEPTHS)) fold->iterations += (uint32_t)unseen;
  }
  bool continues = retries && tick->segment_ns[SEGMENT_POLL] + tick->segment_ns[SEGMENT_UNPHASED] < RETRY_NS;
  if (fold->segment > SEGMENT_POLL_SETUP && !continues) end_tick(fold);
  tick->iterations = as_depth((int64_t)tick->iterations + unseen);
  int64_t lag_ns = fold->last_ns - fold->lag_start_ns;
  if (G_UNLIKELY(wait->head.flags & EVENT_MERGED) && unseen > 1) lag_ns /= unseen;
  tick->lag_ns = MAX(tick->lag_ns, lag_ns);
  if (wait->head.flags & EVENT_HAS_DEPTHS) {
    tick->depth[DEPTH_WATCHED] = as_depth(wait->watched);
    tick->depth[DEPTH_TIMERS] = as_depth(wait->timers);
    tick->depth[DEPTH_HANDLES] = as_depth(wait->handles);
    tick->depth[DEPTH_REQUESTS] = as_depth(wait->requests);
  }
  if (timeout_ms) note_pool(fold);
  fold->segment = timeout_ms ? SEGMENT_WAIT : fold->phased ? SEGMENT_POLL : SEGMENT_UNPHASED;
  fold->waiting = true;
  fold->wait_frame = wait->frame;
  if (wait->frame && (!fold->home_frame || (int32_t)(wait->frame - fold->home_frame) > 0))
    fold->home_frame = wait->frame;
  fold->wait_start_ns = fold->last_ns;
  fold->wait_timeout_ns = timeout_ms < 0 ? UNMEASURED : timeout_ms * NS_PER_MS;
}

int64_t loop_fold_deadline(const struct loop_fold *fold) {
  if (fold->wait_timeout_ns == UNMEASURED) return INT64_MAX;
  return fold->wait_start_ns + fold->wait_timeout_ns + fold->wait_timeout_ns / TIMER_SLACK_DIVISOR;
}

static void on_wake(struct loop_fold *fold, int32_t ready) {
  if (!fold->waiting) return;  // it was found busy, just after this
  fold->lag_start_ns = MIN(fold->last_ns, loop_fold_deadline(fold));
  fold->found_nothing = !ready && fold->wait_timeout_ns == 0;
  fold->segment = fold->phased ? SEGMENT_POLL : SEGMENT_UNPHASED;
  fold->tick.depth[DEPTH_READY] = ready;
  fold->load.wakes++;
  fold->load.wakes_with_io += ready > 0;
  fold->load.wakes_with_several += ready > 1;
  note_pool(fold);
  begin_span(fold, EPISODE_STALL);
}

static void on_leave(struct loop_fold *fold, bool alive) {
  if (!alive) end_lag_here(fold);
  // A short span may yet become a stall by what follows; a long one is a stall whatever follows.
  if (!alive || fold->last_ns - fold->span.start_ns >= fold->stall_ns) {
    end_span(fold);
    begin_span(fold, EPISODE_OUTSIDE);
  }
  fold->span.kind = EPISODE_OUTSIDE;
  fold->left_alive = alive;
  fold->found_nothing = false;
  enter(fold, SEGMENT_OUTSIDE);
}

void loop_fold_begin(struct loop_fold *fold, enum phase state, int64_t ns, bool began_earlier) {
  fold->lag_start_ns = fold->wait_start_ns = fold->last_ns = MAX(ns, fold->last_ns);
  fold->wait_timeout_ns = UNMEASURED;
  fold->observed = true;
  fold->wait_frame = fold->nested_frame = 0;
  fold->phased = fold->found_nothing = fold->left_alive = false;
  fold->segment = state == PHASE_WAIT      ? SEGMENT_WAIT
                  : state == PHASE_STARTUP ? SEGMENT_STARTUP
                  : state == PHASE_OUTSIDE ? SEGMENT_OUTSIDE
                                           : SEGMENT_UNPHASED;
  begin_tick(fold);
  begin_span(fold, state == PHASE_STARTUP   ? EPISODE_STARTUP
                   : state == PHASE_OUTSIDE ? EPISODE_OUTSIDE
                                            : EPISODE_STALL);
  fold->span.began_earlier = began_earlier;
  fold->waiting = state == PHASE_WAIT;
}

void loop_fold_event(struct loop_fold *fold, const struct event *event, int64_t ns) {
  if (G_UNLIKELY(!fold->observed)) {
    if (event->kind == EVENT_ADOPT) return;
    loop_fold_begin(fold, event->kind == EVENT_WAKE ? PHASE_WAIT : PHASE_UNKNOWN, ns, false);
  }
  advance(fold, ns);
  if (G_UNLIKELY(fold->nested_frame)) {
    if (event->kind != EVENT_WAIT || ((const struct event_wait *)event)->frame == fold->nested_frame) return;
    fold->nested_frame = 0;
  }
  if (event->kind == EVENT_WAKE) {
    on_wake(fold, event->flags & EVENT_UNCOUNTED ? UNMEASURED : as_depth(event->value));
  } else if (event->kind == EVENT_ADOPT) {
    fold->knows_iterations = false;
    if (!((const struct event_adopt *)event)->loop) fold->phased = false;
  } else {
    if (G_UNLIKELY(fold->waiting)) on_wake(fold, 0);  // it was found waiting, just after this
    if (event->kind == EVENT_LEAVE) {
      if (is_busy(fold)) on_leave(fold, event->value != 0);
      return;
    }
    if (G_UNLIKELY(!is_busy(fold))) resume(fold);
    if (event->kind == EVENT_WAIT) {
      on_wait(fold, (const struct event_wait *)event);
    } else {
      on_phase(fold, event);
    }
  }
}

void loop_fold_stop(struct loop_fold *fold, int64_t ns) {
  if (!fold->observed) return;
  advance(fold, ns);
  end_span(fold);
  if (fold->waiting) fold->lag_start_ns = MIN(fold->last_ns, loop_fold_deadline(fold));
  if (fold->waiting || is_busy(fold)) end_lag_here(fold);
  end_tick(fold);
  fold->observed = false;
}

void loop_fold_finish(struct loop_fold *fold, int64_t ns) {
  if (fold->load.wakes && !fold->load.turns) fold->tick.iterations = MAX(fold->tick.iterations, 1);
  loop_fold_stop(fold, ns);
}

void loop_fold_lose_phases(struct loop_fold *fold, int64_t ns) {
  if (!fold->observed || !fold->phased) return;
  advance(fold, ns);
  if (is_busy(fold)) enter(fold, SEGMENT_UNPHASED);
  fold->phased = false;
}

void loop_fold_find_outside(struct loop_fold *fold) {
  if (!fold->observed || !is_busy(fold)) return;
  fold->span.kind = EPISODE_OUTSIDE;
  end_lag_here(fold);
  fold->segment = SEGMENT_OUTSIDE;
}

void loop_fold_find_nested(struct loop_fold *fold) {
  // A span that was a stall already has been reported as ended.
  if (fold->last_ns - fold->span.start_ns >= fold->stall_ns) {
    begin_span(fold, EPISODE_STALL);
    fold->lag_start_ns = fold->last_ns;
  } else {
    fold->tick.lag_ns = 0;
  }
  fold->waiting = fold->found_nothing = false;
  fold->segment = SEGMENT_UNPHASED;
  fold->nested_frame = fold->wait_frame;
}

struct tick loop_fold_open_tick(const struct loop_fold *fold, int64_t ns, int64_t *lag_ns) {
  struct tick tick = fold->tick;
  ns = MAX(ns, fold->last_ns);
  tick.segment_ns[fold->segment] += ns - fold->last_ns;
  complete_depths(fold, &tick);
  *lag_ns = is_busy(fold) ? ns - fold->lag_start_ns : 0;
  return tick;
}

struct loop_load loop_fold_load(const struct loop_fold *fold, int64_t ns) {
  struct loop_fold copy = *fold;
  if (copy.observed) advance(&copy, ns);
  return copy.load;
}

struct span loop_fold_open_span(const struct loop_fold *fold, int64_t ns) {
  struct span span = fold->span;
  span.end_ns = MAX(ns, fold->last_ns);
  span.phase_ns[segment_phase(fold->segment)] += span.end_ns - fold->last_ns;
  return span;
}
