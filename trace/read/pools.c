// Pools: their work, singly, by kind and in columns, and their depths.
#include <string.h>

#include "trace/read/internal.h"

const char *reader_kind_name(struct trace *trace, int64_t id) {
  const char *name = g_hash_table_lookup(trace->kind_names, GSIZE_TO_POINTER(id));
  if (name) return name;
  g_auto(scoped_query) row =
      database_query(&trace->database, "SELECT kind FROM work_kinds WHERE id = ?", sql_integer(id));
  if (!query_next(&row) || !(name = reader_text(trace, &row, 0)))
    return g_string_chunk_insert_const(trace->strings, "unknown");
  g_hash_table_insert(trace->kind_names, GSIZE_TO_POINTER(id), (void *)name);
  return name;
}

static struct pool_depth depth_from_query(const struct query *row, int column) {
  return (struct pool_depth){query_measure(row, column), query_small(row, column + 1),
                             query_small(row, column + 2), query_small(row, column + 3)};
}

const struct pool_status *trace_pools(struct trace *trace, size_t *count) {
  if (!trace->pools) {
    trace->pools = g_array_new(false, false, sizeof(struct pool_status));
    g_auto(scoped_query) row = database_query(&trace->database,
                                              "SELECT process, workers, max_queued, since_ns, queued, "
                                              "running, finished FROM pools ORDER BY process");
    while (query_next(&row)) {
      struct pool_status pool = {query_integer(&row, 0), query_small(&row, 1), query_small(&row, 2),
                                 depth_from_query(&row, 3)};
      const struct process *process = trace_process(trace, pool.process);
      pool.workers = CLAMP(MAX(pool.workers, process ? process->pool_threads : 0), 0, MOST_WORKERS);
      g_array_append_val(trace->pools, pool);
    }
  }
  *count = trace->pools->len;
  return (const struct pool_status *)trace->pools->data;
}

const struct pool_status *trace_pool(struct trace *trace, int64_t process) {
  size_t count;
  const struct pool_status *pools = trace_pools(trace, &count);
  return reader_find(pools, count, sizeof *pools, process);
}

// How far outstanding work and the latest depths have come.
static int64_t present_ns(struct trace *trace, int64_t process) {
  return database_measure(
      &trace->database,
      "SELECT coalesce((SELECT end_ns FROM processes WHERE id = ?), duration_ns) FROM recording",
      sql_integer(process));
}

static struct range run_of(const struct work *work, int64_t now_ns) {
  if (work->started_ns < 0 || (work->finished_ns < 0 && work->closed)) return (struct range){0};
  return (struct range){work->started_ns,
                        MAX(work->finished_ns < 0 ? now_ns : work->finished_ns, work->started_ns)};
}

void trace_visit_work(struct trace *trace, int64_t process, struct range range,
                      bool (*visit)(void *context, const struct work *work), void *context) {
  SNAPSHOT(trace);
  g_auto(scoped_work_scan) scan = work_scan_begin(trace, process, range);
  for (const struct work *work; (work = work_scan_next(&scan)) && visit(context, work);) continue;
}

static void keep_work(struct trace *trace, GArray *list, struct work work) {
  work.kind = g_string_chunk_insert_const(trace->strings, work.kind);
  if (work.detail) work.detail = g_string_chunk_insert_const(trace->strings, work.detail);
  g_array_append_val(list, work);
}

static int compare_queueing(const void *left, const void *right) {
  const struct work *a = left, *b = right;
  return a->queued_ns != b->queued_ns ? (a->queued_ns > b->queued_ns ? 1 : -1)
                                      : (a->id > b->id) - (a->id < b->id);
}

GArray *trace_work(struct trace *trace, int64_t process, int32_t worker, struct range range, size_t limit) {
  SNAPSHOT(trace);
  GArray *list = g_array_new(false, false, sizeof(struct work));
  int64_t now_ns = present_ns(trace, process);
  g_auto(scoped_work_scan) scan = work_scan_begin(trace, process, range);
  for (const struct work *work; list->len < limit && (work = work_scan_next(&scan));) {
    struct range run = run_of(work, now_ns);
    if (worker == 0 || (work->worker == worker && touches(range, run.from_ns, run.to_ns)))
      keep_work(trace, list, *work);
  }
  g_array_sort(list, compare_queueing);
  return list;
}

GArray *trace_outstanding_work(struct trace *trace, int64_t process, size_t limit) {
  GArray *list = g_array_new(false, false, sizeof(struct work));
  g_auto(scoped_query) row = database_query(
      &trace->database,
      SELECT_OPEN_WORK
      " ORDER BY worker ISNULL OR finished_ns NOTNULL, coalesce(queued_ns, started_ns), id LIMIT ?",
      sql_integer(process), sql_limit(limit));
  for (struct work work; query_next(&row); keep_work(trace, list, work)) reader_open_work(&row, &work);
  return list;
}

static bool latest_depth(struct trace *trace, int64_t process, struct pool_depth *depth) {
  g_auto(scoped_query) row = database_query(
      &trace->database,
      "SELECT since_ns, queued, running, finished FROM pools WHERE process = ? AND since_ns NOTNULL",
      sql_integer(process));
  if (!query_next(&row)) return false;
  *depth = depth_from_query(&row, 0);
  return true;
}

static struct pool_depth depth_from_row(const int64_t *row) {
  return (struct pool_depth){sane_time(row[ROW_START]), (int32_t)row[POOL_QUEUED], (int32_t)row[POOL_RUNNING],
                             (int32_t)row[POOL_FINISHED]};
}

void trace_visit_pool_depths(struct trace *trace, int64_t process, struct range range,
                             bool (*visit)(void *context, const struct pool_depth *depth), void *context) {
  SNAPSHOT(trace);
  g_auto(scoped_scan) scan = scan_begin(trace, process, SERIES_DEPTHS, range);
  struct pool_depth depth;
  for (struct block *block; (block = scan_next(&scan));) {
    for (size_t i = 0; i < block->count; i++) {
      int64_t row[POOL_COLUMNS];
      block_row(block, i, row);
      depth = depth_from_row(row);
      if (touches(scan.range, row[ROW_START], row[ROW_END]) && !visit(context, &depth)) return;
    }
  }
  if (latest_depth(trace, process, &depth) && depth.time_ns < range.to_ns) visit(context, &depth);
}

// Visits everything once, merged as far as columns of this width allow (see enum series_id).
static void visit_for_grid(struct trace *trace, int64_t process, int finest, struct grid grid,
                           void (*visit)(void *context, int series, const int64_t *row), void *context) {
  int coarsest = finest;
  while (coarsest < finest + POOL_SCALES && series_scale_ns(coarsest + 1) <= grid.width_ns) coarsest++;
  for (int series = finest; series <= coarsest; series++) {
    g_auto(scoped_scan) scan =
        (series == coarsest ? scan_begin : scan_begin_unsealed)(trace, process, series, grid_range(grid));
    for (struct block *block; (block = scan_next(&scan));) {
      const int64_t *starts = block_column(block, ROW_START), *ends = block_column(block, ROW_END);
      for (size_t i = 0; i < block->count; i++) {
        if (!touches(scan.range, starts[i], ends[i])) continue;
        int64_t row[BLOCK_COLUMNS];
        block_row(block, i, row);
        visit(context, series, row);
      }
    }
  }
}

struct depth_painter {
  struct grid grid;
  struct pool_column *columns;
};

static void paint_depth(void *context, int series, const int64_t *row) {
  (void)series;
  struct depth_painter *painter = context;
  struct pool_depth depth = depth_from_row(row);
  struct column_span span = grid_span(painter->grid, row[ROW_START], row[ROW_END]);
  for (size_t i = span.first; i < span.last; i++) {
    struct pool_column *column = &painter->columns[i];
    *column = (struct pool_column){MAX(column->queued, depth.queued), MAX(column->running, depth.running),
                                   MAX(column->finished, depth.finished)};
  }
}

void trace_pool_columns(struct trace *trace, int64_t process, struct grid grid, struct pool_column *columns) {
  SNAPSHOT(trace);
  for (size_t i = 0; i < grid.count; i++)
    columns[i] = (struct pool_column){UNMEASURED, UNMEASURED, UNMEASURED};
  struct depth_painter painter = {grid, columns};
  visit_for_grid(trace, process, SERIES_DEPTHS, grid, paint_depth, &painter);
  struct pool_depth now;
  if (latest_depth(trace, process, &now))
    paint_depth(&painter, SERIES_DEPTHS,
                (int64_t[]){MAX(now.time_ns, trace->reach_ns), present_ns(trace, process), now.queued,
                            now.running, now.finished});
}

struct worker_painter {
  struct trace *trace;
  struct grid grid;
  int32_t first, workers;
  struct worker_column *columns;
  int64_t *leads_ns;  // of each column's kind over the others: Boyer and Moore's majority vote
};

static void paint_run(struct worker_painter *painter, int64_t worker, const char *kind, struct range run,
                      int64_t busy_ns) {
  if (worker < painter->first || worker - painter->first >= painter->workers || busy_ns <= 0) return;
  struct column_span span = grid_span(painter->grid, run.from_ns, run.to_ns);
  int64_t length_ns = run.to_ns - run.from_ns;
  for (size_t i = span.first; i < span.last; i++) {
    int64_t ns = overlap_ns(column_range(painter->grid, i), run.from_ns, run.to_ns);
    if (busy_ns < length_ns) ns = (int64_t)((__int128)ns * busy_ns / length_ns);
    size_t cell = (size_t)(worker - painter->first) * painter->grid.count + i;
    struct worker_column *column = &painter->columns[cell];
    int64_t *lead_ns = &painter->leads_ns[cell];
    column->busy_ns = MIN(column->busy_ns + ns, painter->grid.width_ns);
    *lead_ns += column->kind == kind ? ns : -ns;
    if (*lead_ns < 0) column->kind = kind, *lead_ns = -*lead_ns;
  }
}

static void paint_load(void *context, int series, const int64_t *row) {
  struct worker_painter *painter = context;
  int64_t load[LOAD_COLUMNS];
  if (series == SERIES_WORK && !load_from_work_row(row, load)) return;
  if (series == SERIES_WORK) row = load;
  paint_run(painter, row[LOAD_WORKER], reader_kind_name(painter->trace, row[LOAD_KIND]),
            (struct range){row[ROW_START], row[ROW_END]}, row[LOAD_BUSY]);
}

void trace_worker_columns(struct trace *trace, int64_t process, struct grid grid, int32_t first,
                          int32_t workers, struct worker_column *columns) {
  if (workers <= 0 || grid.count == 0) return;
  SNAPSHOT(trace);
  g_autofree int64_t *leads_ns = g_new0(int64_t, (size_t)workers * grid.count);
  memset(columns, 0, (size_t)workers * grid.count * sizeof *columns);
  struct worker_painter painter = {trace, grid, first, workers, columns, leads_ns};
  visit_for_grid(trace, process, SERIES_WORK, grid, paint_load, &painter);
  int64_t now_ns = present_ns(trace, process);
  g_auto(scoped_query) row =
      database_query(&trace->database, SELECT_OPEN_WORK " AND started_ns NOTNULL", sql_integer(process));
  for (struct work work; query_next(&row);) {
    reader_open_work(&row, &work);
    struct range run = run_of(&work, now_ns);
    paint_run(&painter, work.worker, g_string_chunk_insert_const(trace->strings, work.kind), run,
              run.to_ns - run.from_ns);
  }
}

struct kind_tally {
  struct work_kind kind;
  struct histogram waits, runs;
};

static struct kind_tally *tally_of(struct trace *trace, GHashTable *tallies, const char *kind) {
  struct kind_tally *tally = g_hash_table_lookup(tallies, kind);
  if (tally) return tally;
  if (g_hash_table_size(tallies) > MOST_WORK_KINDS && !g_str_equal(kind, "other"))
    return tally_of(trace, tallies, "other");
  tally = g_new0(struct kind_tally, 1);
  tally->kind.kind = g_string_chunk_insert_const(trace->strings, kind);
  g_hash_table_insert(tallies, (void *)tally->kind.kind, tally);
  return tally;
}

static void tally_work(struct kind_tally *tally, const struct work *work, int64_t now_ns) {
  struct range run = run_of(work, now_ns);
  tally->kind.count++;
  tally->kind.outstanding += !work->closed;
  if (work->queued_ns >= 0 && work->started_ns >= 0)
    histogram_add(&tally->waits, work->started_ns - work->queued_ns);
  else if (work->queued_ns >= 0 && !work->closed && !work->cancelled && work->worker == 0)
    histogram_add(&tally->waits, now_ns - work->queued_ns);
  if (run.to_ns > 0) histogram_add(&tally->runs, run.to_ns - run.from_ns);
}

static void merge_column(struct trace *trace, struct histogram *histogram, const struct query *row,
                         int column) {
  size_t size;
  const void *bytes = query_blob(row, column, &size);
  if (!histogram_merge(histogram, bytes, size)) database_fail(&trace->database, "a histogram is malformed");
}

#define SELECT_KINDS "SELECT coalesce(kind, 'unknown'), count, waits, runs FROM work_kinds WHERE process = ?"

static void tally_closed_life(struct trace *trace, int64_t process, GHashTable *tallies) {
  g_auto(scoped_query) row = database_query(&trace->database, SELECT_KINDS, sql_integer(process));
  while (query_next(&row)) {
    struct kind_tally *tally = tally_of(trace, tallies, reader_text(trace, &row, 0));
    tally->kind.count += query_time(&row, 1);
    merge_column(trace, &tally->waits, &row, 2);
    merge_column(trace, &tally->runs, &row, 3);
  }
}

static int compare_run_times(const void *left, const void *right) {
  const struct work_kind *a = left, *b = right;
  return a->total_run_ns != b->total_run_ns ? (a->total_run_ns < b->total_run_ns ? 1 : -1)
                                            : strcmp(a->kind, b->kind);
}

GArray *trace_work_kinds(struct trace *trace, int64_t process, struct range range) {
  SNAPSHOT(trace);
  g_autoptr(GHashTable) tallies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
  int64_t now_ns = present_ns(trace, process);
  g_auto(scoped_work_scan) scan = work_scan_begin(trace, process, range);
  if (range.from_ns <= 0 && range.to_ns == INT64_MAX) {
    scan_end(&scan.blocks);
    tally_closed_life(trace, process, tallies);
  }
  for (const struct work *work; (work = work_scan_next(&scan));)
    if (work->queued_ns >= range.from_ns || work->queued_ns < 0)
      tally_work(tally_of(trace, tallies, work->kind), work, now_ns);
  GArray *kinds = g_array_new(false, false, sizeof(struct work_kind));
  GHashTableIter all;
  g_hash_table_iter_init(&all, tallies);
  for (struct kind_tally *tally; g_hash_table_iter_next(&all, NULL, (void **)&tally);) {
    tally->kind.total_run_ns = tally->runs.sum;
    tally->kind.wait_ns = histogram_percentiles(&tally->waits);
    tally->kind.run_ns = histogram_percentiles(&tally->runs);
    g_array_append_val(kinds, tally->kind);
  }
  g_array_sort(kinds, compare_run_times);
  return kinds;
}

void trace_pool_waits(struct trace *trace, int64_t process, struct histogram *waits) {
  *waits = (struct histogram){0};
  g_auto(scoped_query) row = database_query(&trace->database, SELECT_KINDS, sql_integer(process));
  while (query_next(&row)) merge_column(trace, waits, &row, 2);
}
