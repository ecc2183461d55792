// Watches one loop: samples its thread once a span is long or the loop is saturated, and writes what it
// finds, while that is still going on and again at its end.
#pragma once

#include "collector/diagnose/evidence.h"
#include "collector/fold/loop_fold.h"

// An episode in the making.
struct inquiry {
  struct episode episode;
  struct evidence evidence;
  bool open, told;
  int64_t written_ns;
};

struct watch {
  // Set by the owner.
  struct program *program;
  struct loop_fold *fold;
  pid_t tid;
  bool is_worker;       // not its process's first thread
  bool samples_itself;  // its running samples come through watch_observe
  int64_t earlier_ns;   // how long it had been busy when it was found
  void *owner;
  int64_t (*loop_id)(void *owner);

  bool active;  // for the owner to read: samples are wanted
  int64_t period_ns, next_reading_ns, overrun_end_ns, alarms_forgiven_ns;
  struct perf_sampler *perf;
  struct thread_reading reading;
  struct peer_cache peers;
  bool knows_throttling;
  int64_t throttled_before_ns;
  GPtrArray *samples;  // not yet given to a span
  GArray *intervals;
  struct inquiry span, overrun, saturation;
  // For saturation.
  int64_t window_start_ns, stalled_ns;
  struct loop_load window_load, streak_load;
};

void watch_init(struct watch *watch);
// Concludes what is open, after the fold has stopped. `ongoing` if only the recording ends, not the loop.
void watch_clear(struct watch *watch, bool ongoing);

// Each pass collects, then folds the loop's events up to a later moment, and then updates with that moment.
void watch_collect(struct watch *watch, int64_t ns);
void watch_observe(void *watch, const struct observation *observation);
// Returns when it next needs a pass.
int64_t watch_update(struct watch *watch, int64_t ns);
// From the fold: a span of at least the threshold has ended. `ongoing` if only the recording has.
void watch_span_ended(struct watch *watch, const struct span *span, bool ongoing);
// Writes what is still going on.
void watch_publish(struct watch *watch, int64_t ns);

// Queues the news of an episode that has just been written.
void inquiry_tell(struct inquiry *inquiry, struct context *context);
