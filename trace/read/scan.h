// Steps through the blocks of one series that overlap a range, in order of their ends. For the reader itself,
// and for those who need whole columns at a time.
#pragma once

#include "trace/format/database.h"
#include "trace/format/rows.h"
#include "trace/reader.h"

// Declare with g_auto(scoped_scan). Zeroed, it has no blocks.
typedef struct scan {
  struct trace *trace;
  int series;
  struct range range;
  struct query list;
  struct scanned_block *current;
} scoped_scan;

struct scan scan_begin(struct trace *trace, int64_t owner, int series, struct range range);
struct scan scan_begin_unsealed(struct trace *trace, int64_t owner, int series, struct range range);
struct block *scan_next(struct scan *scan);  // lasts until the next call; NULL at the end
struct range scan_block_span(const struct scan *scan);
int64_t scan_block_id(const struct scan *scan);
void scan_end(struct scan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_scan, scan_end)

// Steps through a pool's work, closed and then outstanding. Declare with g_auto(scoped_work_scan).
typedef struct work_scan {
  struct scan blocks;
  struct query outstanding;
  struct range range;
  struct block *block;
  size_t index;
  char *details;
  size_t details_size, next_detail;
  struct work work;
} scoped_work_scan;

struct work_scan work_scan_begin(struct trace *trace, int64_t process, struct range range);
const struct work *work_scan_next(struct work_scan *scan);  // lasts until the next call; NULL at the end
void work_scan_end(struct work_scan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_work_scan, work_scan_end)

GArray *trace_kept_stacks(struct trace *trace);  // the ids of those that episodes have, as int64_t

// False if the loop has none. `lag_ns` is the delay under way at its end.
bool trace_open_tick(struct trace *trace, int64_t loop, struct tick *tick, int64_t *lag_ns);
