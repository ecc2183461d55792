// The tables of a trace, the names stored in them, and its limits. docs/trace-format.md describes them.
#pragma once

#include <glib.h>

#include "trace/model.h"

enum {
  TRACE_APPLICATION_ID = 0x4c4f4f50,  // "LOOP"
  OLDEST_FORMAT = 1,
  TRACE_FORMAT_VERSION = 2,
  TRACE_PAGE_BYTES = 4096,
  LONGEST_TEXT = 4096,        // bytes of any name, path, command or line of output
  MOST_DETAIL_BYTES = 65536,  // of the details of one block of work
  MOST_FRAMES = 250000,
  MOST_COUNTED_NAMES = 64,  // of processes, in the totals by cause
  MOST_REQUESTS = 10000,
  MOST_PARTS = 64,        // of an episode
  MOST_HANDLES = 1000,    // of a loop
  MOST_WORK_KINDS = 256,  // for each pool
  MOST_WORKERS = 4096,
};

// Nine years. Sums of a few such times cannot overflow.
#define LATEST_NS (INT64_C(1) << 58)

static inline int64_t sane_time(int64_t ns) {
  return CLAMP(ns, 0, LATEST_NS);
}

// The columns that loop_totals and loop_summaries share, in the order of enum phase and enum depth.
#define STATE_COLUMNS                                                                                       \
  "timers_ns, pending_ns, idle_phase_ns, prepare_ns, poll_ns, check_ns, closing_ns, unphased_ns, wait_ns, " \
  "startup_ns, outside_ns"
#define DEPTH_COLUMNS                                                                                       \
  "ready, watched, timers, handles, requests, pending, closing, work_queued, work_running, work_finished, " \
  "backlog"
// In the order of enum vital.
#define VITAL_COLUMNS                                                                                     \
  "resident_bytes, memory_limit_bytes, heap_bytes, heap_limit_bytes, gc_ns, major_faults, throttled_ns, " \
  "descriptors, descriptor_limit, connections, unsent_bytes, timers"
#define FRAME_COLUMNS                                                                                    \
  "kind, application, function, file, line, column, function_line, function_column, package, awaiting, " \
  "minified"

extern const char trace_tables[];
// Temporary tables and views that give a trace of this format the tables of the newest.
const char *schema_upgrade(int format);

// The documented views. The file holds them too, for other programs, but we never run the file's own SQL.
struct view {
  const char *name, *query;
};
extern const struct view trace_views[];  // ends with a NULL name

// Enumerations are stored by name. Each list ends with NULL.
extern const char *const source_names[];
extern const char *const frame_kind_names[];
extern const char *const thread_state_names[];
extern const char *const episode_kind_names[];
extern const char *const stretch_kind_names[];
extern const char *const handle_kind_names[];
int name_index(const char *const *names, const char *name);  // 0 for a name that is not there
enum phase phase_named(const char *name);
