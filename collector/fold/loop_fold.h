// Folds one loop's events, from either source, into ticks and busy spans. It reads no clock and no process.
#pragma once

#include "trace/event.h"
#include "trace/model.h"

// From leaving the loop's wait to entering it again; or the time before or outside uv_run.
struct span {
  enum episode_kind kind;  // EPISODE_STALL for a busy span of any length
  int64_t start_ns, end_ns;
  int64_t phase_ns[PHASE_STATES];
  bool began_earlier;
};

// Changes of the pool's depths, in time order; the first is older than any event still to be folded.
struct pool_history {
  struct pool_depth *changes;
  size_t count;
};

// Running totals, for judging whether the loop is saturated.
struct loop_load {
  int64_t busy_ns, idle_ns, outside_ns, poll_ns;
  int64_t turns;  // iterations, in the ticks that have ended
  int64_t wakes, wakes_with_io, wakes_with_several;
};

struct loop_fold {
  // Set by the owner.
  void *owner;
  void (*on_tick)(void *owner, const struct tick *tick);
  void (*on_span)(void *owner, const struct span *span);
  int64_t stall_ns;  // shorter spans are not reported
  bool is_libuv, counts_iterations;
  const struct pool_history *pool;  // may be NULL
  int32_t backlog;

  // For the owner to read.
  bool observed;                           // false before the first event and after a gap
  bool waiting;                            // in its wait; otherwise in `span`
  bool phased;                             // phases are being reported
  int64_t wait_start_ns, wait_timeout_ns;  // UNMEASURED for no timeout
  struct span span;
  struct loop_load load;

  // The frames of the last wait, of the highest, and of one that is known to be a callback's; 0 for none.
  uint32_t wait_frame, home_frame, nested_frame;

  struct tick tick;
  enum segment segment;
  int64_t last_ns, lag_start_ns;
  bool found_nothing;  // the last wait could not block, and returned nothing
  bool left_alive;
  bool knows_iterations;
  uint32_t iterations;
};

// An event of a kind from EVENT_TIMERS to EVENT_LEAVE, whole, at a time on the recording's clock.
void loop_fold_event(struct loop_fold *fold, const struct event *event, int64_t ns);

// Begins to observe a loop that was found in a state: PHASE_WAIT, PHASE_STARTUP, PHASE_OUTSIDE, or else busy.
void loop_fold_begin(struct loop_fold *fold, enum phase state, int64_t ns, bool began_earlier);
// Ends the tick and the span at an exit, or at the last moment before a gap.
void loop_fold_stop(struct loop_fold *fold, int64_t ns);
// The same, for good. A tick is counted as it begins, so the one that a loop was found in is not. It is now,
// if the loop woke in it and had no other.
void loop_fold_finish(struct loop_fold *fold, int64_t ns);
// Phases are no longer reported.
void loop_fold_lose_phases(struct loop_fold *fold, int64_t ns);
// Its stack shows that the thread left uv_run unseen, as the present span began.
void loop_fold_find_outside(struct loop_fold *fold);
// Its stack shows that the present wait is a callback's, which runs the loop again: the span before it goes
// on, until the thread waits anywhere else.
void loop_fold_find_nested(struct loop_fold *fold);

// The unfinished tick and span, as far as they have come at `ns`.
struct tick loop_fold_open_tick(const struct loop_fold *fold, int64_t ns, int64_t *lag_ns);
struct span loop_fold_open_span(const struct loop_fold *fold, int64_t ns);
struct loop_load loop_fold_load(const struct loop_fold *fold, int64_t ns);
// When the present wait should have ended by; INT64_MAX if it has no timeout.
int64_t loop_fold_deadline(const struct loop_fold *fold);
