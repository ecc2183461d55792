#include "trace/read/internal.h"

// Kept from one scan to the next, since neighbouring queries often want the same block.
struct scanned_block {
  int64_t id;
  struct range span;
  GByteArray *bytes;
  struct block block;
};

void scan_free_block(void *block) {
  struct scanned_block *scanned = block;
  block_clear(&scanned->block);
  g_byte_array_unref(scanned->bytes);
  g_free(scanned);
}

static struct scanned_block *borrow_block(struct trace *trace) {
  GPtrArray *spare = trace->spare_blocks;
  if (spare->len > 0) return g_ptr_array_steal_index(spare, spare->len - 1);
  struct scanned_block *scanned = g_new0(struct scanned_block, 1);
  scanned->bytes = g_byte_array_new();
  return scanned;
}

static bool load_block(struct scanned_block *scanned, int series, const struct query *row) {
  size_t size;
  const void *bytes = query_blob(row, 0, &size);
  g_byte_array_append(g_byte_array_set_size(scanned->bytes, 0), bytes, (guint)size);
  return block_open(&scanned->block, series_layout(series), scanned->bytes->data, size);
}

static void check_block(struct trace *trace, const struct scanned_block *scanned) {
  if (scanned->block.broken) database_fail(&trace->database, "a block is malformed");
}

static struct scan begin(struct trace *trace, const char *sql, int64_t owner, int series,
                         struct range range) {
  range = reader_reachable(trace, range);
  return (struct scan){trace, series, range,
                       database_query(&trace->database, sql, sql_integer(owner), sql_integer(series),
                                      sql_integer(range.from_ns)),
                       borrow_block(trace)};
}

struct scan scan_begin(struct trace *trace, int64_t owner, int series, struct range range) {
  return begin(trace,
               "SELECT id, start_ns, end_ns FROM blocks WHERE owner = ? AND series = ? AND end_ns >= ?"
               " ORDER BY end_ns, start_ns",
               owner, series, range);
}

struct scan scan_begin_unsealed(struct trace *trace, int64_t owner, int series, struct range range) {
  return begin(trace,
               "SELECT id, start_ns, end_ns FROM blocks INDEXED BY blocks_unsealed"
               " WHERE owner = ? AND series = ? AND NOT sealed AND end_ns >= ?",
               owner, series, range);
}

struct block *scan_next(struct scan *scan) {
  struct scanned_block *scanned = scan->current;
  while (query_next(&scan->list)) {
    check_block(scan->trace, scanned);
    int64_t id = query_integer(&scan->list, 0);
    struct range span = {query_time(&scan->list, 1), query_time(&scan->list, 2)};
    if (span.from_ns >= scan->range.to_ns) {
      // Ticks and depths follow one another, but work that closed later may have begun earlier.
      if (scan->series != SERIES_TICKS && scan->series != SERIES_DEPTHS) continue;
      query_end(&scan->list);
      break;
    }
    // The id of a block that was replaced may come again.
    if (id > 0 && id == scanned->id && span.from_ns == scanned->span.from_ns &&
        span.to_ns == scanned->span.to_ns && scanned->block.layout == series_layout(scan->series))
      return &scanned->block;
    g_auto(scoped_query) row =
        database_query(&scan->trace->database, "SELECT data FROM blocks WHERE id = ?", sql_integer(id));
    bool loaded = query_next(&row) && load_block(scanned, scan->series, &row);
    scanned->id = loaded ? id : 0;
    scanned->span = span;
    if (scan->trace->step) scan->trace->step(scan->trace->step_context);
    if (loaded) return &scanned->block;
  }
  if (scanned) check_block(scan->trace, scanned);
  return NULL;
}

void trace_watch_blocks(struct trace *trace, void (*step)(void *context), void *context) {
  trace->step = step;
  trace->step_context = context;
}

int64_t trace_block_count(struct trace *trace, struct range range) {
  return database_measure(
      &trace->database,
      "SELECT count(*) FROM blocks WHERE series IN (?, ?, ?) AND end_ns >= ? AND start_ns < ?",
      sql_integer(SERIES_TICKS), sql_integer(SERIES_WORK), sql_integer(SERIES_DEPTHS),
      sql_integer(range.from_ns), sql_integer(range.to_ns));
}

struct range scan_block_span(const struct scan *scan) {
  return scan->current->span;
}

int64_t scan_block_id(const struct scan *scan) {
  return scan->current->id;
}

void scan_end(struct scan *scan) {
  query_end(&scan->list);
  if (!scan->current) return;
  check_block(scan->trace, scan->current);
  g_ptr_array_add(scan->trace->spare_blocks, g_steal_pointer(&scan->current));
}

bool trace_open_tick(struct trace *trace, int64_t loop, struct tick *tick, int64_t *lag_ns) {
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT tick, lag_ns, waiting, duration_ns FROM open_ticks, recording WHERE loop = ?",
      sql_integer(loop));
  if (!query_next(&row)) return false;
  g_auto(scoped_scan) scan = {.trace = trace, .current = borrow_block(trace)};
  scan.current->id = 0;
  if (!load_block(scan.current, SERIES_TICKS, &row)) return false;
  int64_t cells[TICK_COLUMNS];
  block_row(&scan.current->block, 0, cells);
  tick_from_row(cells, tick);
  *lag_ns = query_time(&row, 1);
  if (query_integer(&row, 2))
    tick->segment_ns[SEGMENT_WAIT] += MAX(query_time(&row, 3) - tick_end_ns(tick), 0);
  return true;
}

struct work_scan work_scan_begin(struct trace *trace, int64_t process, struct range range) {
  return (struct work_scan){
      .blocks = scan_begin(trace, process, SERIES_WORK, range),
      .outstanding = database_query(&trace->database, SELECT_OPEN_WORK, sql_integer(process)),
      .range = reader_reachable(trace, range),
      .work.process = process,
  };
}

static void load_details(struct work_scan *scan) {
  struct database *database = &scan->blocks.trace->database;
  g_auto(scoped_query) row =
      database_query(database, "SELECT details FROM blocks WHERE id = ? AND details NOTNULL",
                     sql_integer(scan->blocks.current->id));
  scan->index = scan->next_detail = scan->details_size = 0;
  if (!query_next(&row)) return;
  if (!scan->details) scan->details = g_malloc(MOST_DETAIL_BYTES);
  size_t size;
  const void *bytes = query_blob(&row, 0, &size);
  size = ZSTD_decompress(scan->details, MOST_DETAIL_BYTES, bytes, size);
  if (ZSTD_isError(size) || size == 0 || scan->details[size - 1])
    database_fail(database, "the details of some work are malformed");
  else
    scan->details_size = size;
}

static bool next_closed_work(struct work_scan *scan) {
  while (scan->block && scan->index < scan->block->count) {
    int64_t row[WORK_COLUMNS];
    block_row(scan->block, scan->index++, row);
    bool detailed = row[WORK_FLAGS] & WORK_HAS_DETAIL && scan->next_detail < scan->details_size;
    scan->work.detail = detailed ? scan->details + scan->next_detail : NULL;
    if (detailed) scan->next_detail += strlen(scan->work.detail) + 1;
    if (!touches(scan->range, row[ROW_START], row[ROW_END])) continue;
    work_from_row(row, &scan->work);
    scan->work.kind = reader_kind_name(scan->blocks.trace, row[WORK_KIND]);
    return true;
  }
  return false;
}

void reader_open_work(const struct query *row, struct work *work) {
  *work = (struct work){.id = query_integer(row, 0),
                        .process = query_integer(row, 1),
                        .loop = query_integer(row, 2),
                        .kind = query_text(row, 3) ? query_text(row, 3) : "unknown",
                        .detail = query_text(row, 4),
                        .worker = (int32_t)MIN(query_time(row, 5), MOST_WORKERS),
                        .queued_ns = query_measure(row, 6),
                        .started_ns = query_measure(row, 7),
                        .finished_ns = query_measure(row, 8),
                        .called_back_ns = query_measure(row, 9),
                        .cancelled = query_integer(row, 10)};
}

const struct work *work_scan_next(struct work_scan *scan) {
  do {
    if (next_closed_work(scan)) return &scan->work;
    scan->block = scan_next(&scan->blocks);
    if (scan->block) load_details(scan);
  } while (scan->block);
  while (query_next(&scan->outstanding)) {
    reader_open_work(&scan->outstanding, &scan->work);
    if (scan->work.queued_ns < scan->range.to_ns) return &scan->work;
  }
  return NULL;
}

void work_scan_end(struct work_scan *scan) {
  scan_end(&scan->blocks);
  query_end(&scan->outstanding);
  g_clear_pointer(&scan->details, g_free);
}
