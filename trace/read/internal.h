// What the parts of the reader share.
#pragma once

#include "trace/format/calls.h"
#include "trace/format/database.h"
#include "trace/format/schema.h"
#include "trace/read/scan.h"

struct trace {
  struct database database;
  char *path, *real_path;
  int64_t version;  // SQLite's count of changes, at the last refresh
  int format, holds;
  bool has_writer;  // as of the last refresh
  struct call_cache *calls;
  GPtrArray *spare_blocks;  // struct scanned_block
  void (*step)(void *context);
  void *step_context;

  // Read when first needed, and forgotten when the trace changes.
  GStringChunk *strings;
  struct recording recording;
  int64_t reach_ns;
  GArray *processes, *loops, *pools;
  GArray *earlier_loops;  // for the figures of those that had ended; their strings are gone
  GHashTable *frames, *requests, *kind_names;
};

// Between these, queries see one instant. They nest, and unlike trace_hold they keep what was read before.
struct trace *snapshot_begin(struct trace *trace);
typedef struct trace scoped_snapshot;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scoped_snapshot, trace_release)
#define SNAPSHOT(trace) G_GNUC_UNUSED g_autoptr(scoped_snapshot) snapshot = snapshot_begin(trace)

const char *reader_text(struct trace *trace, const struct query *row, int column);  // owned by the trace
struct range reader_reachable(const struct trace *trace, struct range range);
// Finds by its leading int64_t in an array that is sorted by it.
const void *reader_find(const void *items, size_t count, size_t size, int64_t id);
const char *reader_kind_name(struct trace *trace, int64_t id);
void scan_free_block(void *block);
// Leaves out the open tick. False if `visit` stopped it.
bool reader_visit_finished_ticks(struct trace *trace, int64_t loop, struct range range,
                                 bool (*visit)(void *context, const struct tick *tick), void *context);

int64_t reader_sampled_ns(struct trace *trace, int64_t loop,
                          struct range range);  // the weight of its profile

// Steps through the episodes of a loop, or of all if that is 0, in time order.
struct query reader_episodes(struct trace *trace, int64_t loop, struct range range, size_t limit);
bool reader_next_episode(struct trace *trace, struct query *row, struct episode *episode);

#define SELECT_OPEN_WORK                                                                                 \
  "SELECT id, process, loop, kind, detail, worker, queued_ns, started_ns, finished_ns, called_back_ns, " \
  "cancelled"                                                                                            \
  " FROM open_work WHERE process = ?"
void reader_open_work(const struct query *row, struct work *work);  // its strings belong to the row

// Turns a visit into a list.
struct gathering {
  GArray *list;
  size_t limit;
};

static inline bool gather(struct gathering *gathering, const void *item) {
  return g_array_append_vals(gathering->list, item, 1)->len < gathering->limit;
}

static inline struct value sql_limit(size_t limit) {
  return sql_integer((int64_t)MIN(limit, (size_t)INT64_MAX));
}

static inline int64_t overlap_ns(struct range range, int64_t start_ns, int64_t end_ns) {
  return MAX(MIN(end_ns, range.to_ns) - MAX(start_ns, range.from_ns), 0);
}

// An instant, or a span of any length, that touches the range.
static inline bool touches(struct range range, int64_t start_ns, int64_t end_ns) {
  return start_ns < range.to_ns && (end_ns > range.from_ns || start_ns >= range.from_ns);
}

static inline struct range grid_range(struct grid grid) {
  return (struct range){grid.from_ns, grid.from_ns + grid.width_ns * (int64_t)grid.count};
}

static inline struct range column_range(struct grid grid, size_t column) {
  return grid_range((struct grid){grid.from_ns + grid.width_ns * (int64_t)column, grid.width_ns, 1});
}

// The columns that a span touches: from `first` up to, but not including, `last`.
struct column_span {
  size_t first, last;
};
struct column_span grid_span(struct grid grid, int64_t start_ns, int64_t end_ns);
