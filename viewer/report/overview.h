// What every form of the report says, gathered at one instant of the trace.
#pragma once

#include "trace/each.h"
#include "trace/reader.h"
#include "viewer/profile.h"

// How far off a length may be that was estimated by watching.
#define WATCHING_ERROR_NS (6 * NS_PER_MS)

struct loop_overview {
  const struct loop_status *status;
  struct loop_totals totals;      // of the range; all UNMEASURED if none of it was observed
  int64_t phase_ns[PHASE_COUNT];  // each UNMEASURED if it can be neither measured nor estimated
  bool phases_estimated;
  bool watched;  // for some of the range, so its lag and stalls are estimates
  int64_t stalls, stalled_ns;
  int64_t inferred_ns[PHASE_COUNT];  // of episodes whose phase is known only from their stack
  GArray *samples;                   // its profile: struct profile_entry
};

struct pool_overview {
  const struct pool_status *status;
  const struct process *process;
  int32_t max_queued;
  bool partial;             // its work was not traced throughout, or events were lost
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
  struct coverage coverage;
  GArray *loops, *pools, *episodes, *findings, *stretches;
  GHashTable *episodes_by_id;
  GArray *samples;         // of all the loops: struct profile_entry
  struct profile profile;  // their sums
  GPtrArray *notes;        // safe sentences on what the figures leave out
  struct extremes worst;
} scoped_overview;

struct overview overview_gather(struct trace *trace, struct range range);
void overview_clear(struct overview *overview);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_overview, overview_clear)

const struct episode *overview_episode(const struct overview *overview, int64_t id);  // never NULL
// What a loop of a dump was doing, or NULL.
const struct episode *overview_episode_of(const struct overview *overview, int64_t loop);
// The loops that lagged most, up to `limit`, in the order of their ids: struct loop_overview.
GArray *overview_worst_loops(const struct overview *overview, size_t limit);
bool overview_has_stretch(const struct overview *overview, int64_t process, enum stretch_kind kind);
int64_t overview_length_ns(const struct overview *overview);  // of its span
bool work_is_running(const struct work *work);

// Steps of overview_gather that have files of their own.
void overview_estimate_phases(const struct overview *overview, struct loop_overview *loop);
void overview_gather_notes(struct overview *overview);
