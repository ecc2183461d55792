// What every form of the report says, gathered at one instant of the trace.
#pragma once

#include "trace/each.h"
#include "trace/reader.h"

struct loop_overview {
  const struct loop_status *status;
  struct loop_totals totals;      // of the range; all UNMEASURED if none of it was observed
  int64_t phase_ns[PHASE_COUNT];  // or all UNMEASURED
  bool phases_estimated;
  int64_t stalls;
  int64_t inferred_ns[PHASE_COUNT];  // of episodes whose phase is known only from their stack
};

struct pool_overview {
  const struct pool_status *status;
  int32_t pid, threads, max_queued;
  bool partial;             // its work was seen only in windows, or events were lost
  GArray *kinds;            // struct work_kind
  int32_t queued, running;  // at the end, or UNMEASURED
};

// The worst of any loop or pool, each UNMEASURED if there was none to measure.
struct extremes {
  double utilization;
  int64_t lag_p50_ns, lag_p99_ns, lag_ns, stall_ns, wait_p99_ns, wait_ns;
  int64_t stalls, stalled_ns;
};

// Declare with g_auto(scoped_overview). It holds the trace until it is cleared.
typedef struct overview {
  struct trace *trace;
  const struct recording *recording;
  struct range range;  // as asked for
  struct range span;   // the part of it that was recorded
  bool whole, instant;
  GArray *loops, *pools, *episodes, *findings, *stretches;
  GPtrArray *notes;  // safe sentences on what the figures leave out
  struct extremes worst;
} scoped_overview;

struct overview overview_gather(struct trace *trace, struct range range);
void overview_clear(struct overview *overview);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_overview, overview_clear)

// What a loop of a dump was doing, or NULL.
const struct episode *overview_episode_of(const struct overview *overview, int64_t loop);
bool work_is_running(const struct work *work);
