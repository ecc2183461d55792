// Reads a trace, finished or still growing. One thread at a time may use a `struct trace`.
//
// The file is untrusted. Once it is open no query fails: what cannot be read is left out, and trace_damage
// says so. A GArray that is returned belongs to the caller and is never NULL. Strings and const pointers
// belong to the trace and last until a trace_refresh that returns true. Ranges are [from_ns, to_ns), and
// take in whatever overlaps them.
#pragma once

#include <sqlite3.h>

#include "trace/error.h"
#include "trace/histogram.h"
#include "trace/model.h"

struct trace;

struct range {
  int64_t from_ns, to_ns;
};
#define ALL_TIME ((struct range){0, INT64_MAX})

struct trace *trace_open(const char *path, GError **error);
void trace_close(struct trace *trace);

// Takes in what was committed since the last call. False, after a few microseconds, when nothing was.
bool trace_refresh(struct trace *trace);
// Between these, every query sees one instant of a growing trace. trace_hold refreshes. Keep it short.
void trace_hold(struct trace *trace);
void trace_release(struct trace *trace);

const char *trace_path(const struct trace *trace);
const char *trace_damage(const struct trace *trace);  // NULL while all that was read was sound
// Incomplete, and at the last refresh its recorder was alive and writing. Incomplete and not growing means
// cut short.
bool trace_growing(const struct trace *trace);
// Writes a self-contained copy of this instant to a new file, as trace_writer_open would create it.
bool trace_save(struct trace *trace, const char *path, bool force, GError **error);
// Read-only, for modules with tables of their own. Views and triggers in the file are switched off.
sqlite3 *trace_database(struct trace *trace);

// For showing progress: `step` is called for each block of ticks, work or depths that is read.
void trace_watch_blocks(struct trace *trace, void (*step)(void *context), void *context);
int64_t trace_block_count(struct trace *trace, struct range range);

// The recording

const struct recording *trace_recording(const struct trace *trace);
// Ticks, work, the profile and vitals before this were dropped; usually 0.
int64_t trace_reach_ns(const struct trace *trace);
// 1 for a trace that could hold no requests, parts, profile, vitals or handles.
int trace_format(const struct trace *trace);

// By id. The lookups give NULL for an id that is not there.
const struct process *trace_processes(struct trace *trace, size_t *count);
const struct process *trace_process(struct trace *trace, int64_t id);

// Coverage. Only this may clear code, pass a check or rule something out.

enum aspect { ASPECT_STALLS, ASPECT_LAG, ASPECT_PHASES, ASPECT_WORK, ASPECT_PROFILE, ASPECT_COUNT };

struct coverage {
  // NULL where an aspect was seen throughout. Otherwise the gravest reason why it was not, as a constant
  // clause that can follow "because": "events were lost".
  const char *gap[ASPECT_COUNT];
  int64_t unobserved_ns;  // the most that any one loop was out of sight
  bool estimated;         // for some of the time, stalls and lag were seen only to within a few milliseconds
};

// Of one process's loops and pool, or with process 0 of all. Quick for ALL_TIME; otherwise it reads each
// tick.
struct coverage trace_coverage(struct trace *trace, int64_t process, struct range range);

// Loops

struct loop_totals {
  int64_t ticks;
  int64_t state_ns[PHASE_STATES];  // as measured; PHASE_WAIT is idle time
  int64_t busy_ns;                 // the seven phases and PHASE_UNKNOWN
  double utilization;              // busy / (busy + idle), or UNMEASURED
  struct percentiles lag_ns;       // weighted by time
};

struct loop_status {
  struct loop loop;
  const struct process *process;  // never NULL
  struct loop_totals totals;      // of its whole life, the open tick and dropped ticks included
  // Its open tick: false once it has ended, or while it is not observed.
  bool open;
  enum phase now;
  int64_t now_ns;              // how long it has been in `now`, within this tick
  int64_t now_lag_ns;          // the delay under way; 0 while it waits
  int32_t depth[DEPTH_COUNT];  // the latest known, or UNMEASURED
};

const struct loop_status *trace_loops(struct trace *trace, size_t *count);
const struct loop_status *trace_loop(struct trace *trace, int64_t id);
// Quick for ALL_TIME; otherwise it reads each tick of the range. Either output may be NULL.
void trace_loop_totals(struct trace *trace, int64_t loop, struct range range, struct loop_totals *totals,
                       struct histogram *delays);

// `count` columns of `width_ns` each, the first starting at from_ns, which may be negative. Figures are exact
// when width_ns is one digit times a power of ten and from_ns is a multiple of it. Otherwise, where ticks are
// dense, a figure may spill into the next column.
struct grid {
  int64_t from_ns, width_ns;
  size_t count;
};

struct loop_column {
  int64_t state_ns[PHASE_STATES];  // PHASE_UNKNOWN is unphased time, PHASE_WAIT idle time
  int64_t unobserved_ns;           // the rest of the width
  int64_t ticks;                   // that began in it
  int64_t max_lag_ns;              // the whole length of the longest delay that overlaps it
  int32_t max_depth[DEPTH_COUNT];  // of the ticks that overlap it, or UNMEASURED
};

// Fills grid.count columns, in a few milliseconds at any zoom. The open tick is included.
void trace_loop_columns(struct trace *trace, int64_t loop, struct grid grid, struct loop_column *columns);

// The first `limit` of the range, in order, the open one included: struct tick.
GArray *trace_ticks(struct trace *trace, int64_t loop, struct range range, size_t limit);
// The same without limit, in bounded memory, until `visit` returns false.
void trace_visit_ticks(struct trace *trace, int64_t loop, struct range range,
                       bool (*visit)(void *context, const struct tick *tick), void *context);

// Pools. A pool has its process's id.

struct pool_status {
  int64_t process;
  int32_t workers;        // the lanes to draw: its threads, or the highest worker seen
  int32_t max_queued;     // or UNMEASURED
  struct pool_depth now;  // the latest
};

// Only processes of which some work or depth was recorded. The lookup gives NULL for any other.
const struct pool_status *trace_pools(struct trace *trace, size_t *count);
const struct pool_status *trace_pool(struct trace *trace, int64_t process);

struct pool_column {
  int32_t queued, running, finished;  // the most at any instant, or UNMEASURED
};

struct worker_column {
  int64_t busy_ns;
  const char *kind;  // the one that took most of it, or NULL
};

// Both include outstanding work. Worker `first + w` (counted from 1) fills columns[w * grid.count + i].
void trace_pool_columns(struct trace *trace, int64_t process, struct grid grid, struct pool_column *columns);
void trace_worker_columns(struct trace *trace, int64_t process, struct grid grid, int32_t first,
                          int32_t workers, struct worker_column *columns);

// Up to `limit` whose way, from queued to called back, overlaps the range; in order of queueing: struct work.
// With a worker other than 0, only work that ran on it during the range.
GArray *trace_work(struct trace *trace, int64_t process, int32_t worker, struct range range, size_t limit);
// Work that is not closed, running work first and then oldest first: struct work.
GArray *trace_outstanding_work(struct trace *trace, int64_t process, size_t limit);
// In bounded memory and no exact order. What they are given lasts for the call alone.
void trace_visit_work(struct trace *trace, int64_t process, struct range range,
                      bool (*visit)(void *context, const struct work *work), void *context);
void trace_visit_pool_depths(struct trace *trace, int64_t process, struct range range,
                             bool (*visit)(void *context, const struct pool_depth *depth), void *context);

struct work_kind {
  const char *kind;
  int64_t count, outstanding;  // outstanding work is counted, and timed as far as it has come
  int64_t total_run_ns;
  struct percentiles wait_ns, run_ns;
};

// Most run time first: struct work_kind. Quick for ALL_TIME; otherwise of the work queued in the range.
GArray *trace_work_kinds(struct trace *trace, int64_t process, struct range range);
// The waits of all the closed work of its life. It only ever grows.
void trace_pool_waits(struct trace *trace, int64_t process, struct histogram *waits);

// Episodes and findings

// In time order: struct episode. Loop 0 means every loop and pool.
GArray *trace_episodes(struct trace *trace, int64_t loop, struct range range, size_t limit);
bool trace_episode(struct trace *trace, int64_t id, struct episode *episode);
// The nearest stall or fault that starts after time_ns, or before it if `backward`. Loop 0 means any.
bool trace_next_episode(struct trace *trace, int64_t loop, int64_t time_ns, bool backward,
                        struct episode *episode);
GArray *trace_ongoing_episodes(struct trace *trace);           // struct episode
int64_t trace_stall_count(struct trace *trace, int64_t loop);  // loop 0 means all
// Sets stalled[i] where a stall of the loop overlaps column i; quicker than listing them.
void trace_stall_columns(struct trace *trace, int64_t loop, struct grid grid, bool *stalled);

GArray *trace_parts(struct trace *trace, int64_t episode);  // largest first: struct part

struct finding_request {
  int64_t id;
  struct request request;
  int64_t count, total_ns;  // of the episodes that served it
};

// The parts of a finding's episodes that have one cause, one package and one culprit function.
struct finding_part {
  struct part part;  // with the detail and culprit line that carry most of its time
  double share;      // of the time of all the finding's parts, from 0 to 1
};

// One problem: the stalls of one function, or the faults with one cause and one culprit. Its cause is the one
// whose episodes took most time. Its other words are those that carry most of the time of the episodes with
// that cause.
struct finding {
  const char *cause, *detail, *advice;
  enum episode_kind kind;  // EPISODE_STALL or EPISODE_FAULT
  enum phase phase;
  int64_t culprit;  // a frame's id, or 0
  int64_t count, total_ns, max_ns;
  int64_t worst;  // the id of its longest episode
  bool ongoing;
  const char *package, *trigger, *task;
  int32_t most_waiting;  // connections, at the end of any of its episodes, or UNMEASURED
  // These are never NULL, and are freed with the array of findings.
  GArray *episodes;  // their ids in time order, as int64_t
  // The ids of those that it takes in without counting them, because they had its culprit and happened within
  // its time: the odd stall of a busy spell, or the backlog that a stall made.
  GArray *within;
  GArray *requests;  // most time first: struct finding_request
  GArray *parts;     // largest first: struct finding_part
};

// Worst first, except that a fault comes before the stalls that it explains: struct finding.
GArray *trace_findings(struct trace *trace, struct range range);

struct cause_total {
  enum episode_kind kind;
  const char *cause;
  int64_t count, total_ns;
  const char *name;  // their process's; "" for those with none, and once there are very many names
};

// Of every stall and fault that has ended, dropped ones included, so they only ever grow: struct cause_total.
GArray *trace_cause_totals(struct trace *trace);

// Frames and stacks

const struct frame *trace_frame(struct trace *trace, int64_t id);  // NULL for 0, or if it is not there
GArray *trace_stack(struct trace *trace, int64_t id);              // struct frame, innermost first
// The same as frames' ids, which is quicker for many stacks. `frames` has room for DEEPEST_STACK.
size_t trace_stack_frames(struct trace *trace, int64_t id, int64_t *frames);
// Largest first: struct sample_group. With several episodes, equal stacks and states are added up.
GArray *trace_samples(struct trace *trace, const int64_t *episodes, size_t count);

const struct request *trace_request(struct trace *trace, int64_t id);  // NULL for 0, or if it is not there

// The profile

// Zeroed, it lets every sample through.
struct profile_filter {
  int64_t loop;     // 0 for all
  unsigned phases;  // a bit, 1 << phase, for each that is wanted; 0 for all
  int64_t request;  // its id, NO_REQUEST for the samples that served none, or 0 for all
};
#define NO_REQUEST (-1)

// The samples that had one stack, request, phase and cause. In a long recording, equal stacks may have
// different ids.
struct profile_entry {
  int64_t stack, request;  // their ids, or 0
  enum phase phase;
  enum cause cause;
  int64_t samples, weight_ns;
};

// Heaviest first: struct profile_entry.
GArray *trace_profile(struct trace *trace, struct profile_filter filter, struct range range);
// Loop after loop, each in time order, in bounded memory, until `visit` returns false.
void trace_visit_profile(struct trace *trace, struct profile_filter filter, struct range range,
                         bool (*visit)(void *context, int64_t loop, const struct profile_sample *sample),
                         void *context);

// Vitals and handles

// The last reading, whose figures may each be UNMEASURED. False if there is none.
bool trace_latest_vitals(struct trace *trace, int64_t process, struct vitals *vitals);

// All UNMEASURED for a vital that was never read. A total grew by `last - first`.
struct vital_extremes {
  int64_t first, last, least, most;
  int64_t first_ns, last_ns, most_ns;  // when they were read
};

// Fills VITAL_COUNT extremes. False if there was no reading in the range.
bool trace_vital_extremes(struct trace *trace, int64_t process, struct range range,
                          struct vital_extremes *extremes);
// In time order, until `visit` returns false.
void trace_visit_vitals(struct trace *trace, int64_t process, struct range range,
                        bool (*visit)(void *context, const struct vitals *vitals), void *context);
// Fills grid.count columns with the most that each vital was; for a total, its most growth in a second.
void trace_vital_columns(struct trace *trace, int64_t process, struct grid grid, struct vitals *columns);

// What a loop was last seen to hold, in the order in which it was written: struct handle. *time_ns, unless
// that is NULL, is when; UNMEASURED if nobody looked.
GArray *trace_handles(struct trace *trace, int64_t loop, int64_t *time_ns);

// The rest, in time order

// struct stretch. One that is still open ends at the present.
GArray *trace_stretches(struct trace *trace, struct range range);
// struct annotation. Process 0 means all.
GArray *trace_annotations(struct trace *trace, int64_t process, struct range range, size_t limit);
void trace_visit_annotations(struct trace *trace, int64_t process, struct range range,
                             bool (*visit)(void *context, const struct annotation *annotation),
                             void *context);

struct output_line {
  int64_t number;  // consecutive, from 1
  int64_t time_ns;
  const char *text;  // freed with the array
};

// The numbers of the first and last lines held; 1 and 0 when there are none.
void trace_output_extent(struct trace *trace, int64_t *first, int64_t *last);
int64_t trace_output_at(struct trace *trace, int64_t time_ns);  // the last line at or before it, or 0
GArray *trace_output(struct trace *trace, int64_t first, size_t limit);  // struct output_line
