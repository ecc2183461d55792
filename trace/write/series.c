#include <string.h>

#include "trace/write/internal.h"

// Past MOST_BUFFERED_BYTES in all, blocks are sealed before they are full.
enum { MOST_PIECES = 32, MOST_BUFFERED_BYTES = 24 << 20, FEWEST_ROWS = 128 };

static size_t width_of(const struct series *series) {
  return (size_t)series_layout(series->id)->columns;
}

static void pack_details(const struct series *series, GByteArray *bytes) {
  size_t size = series->details ? series->details->len - series->stored_details : 0;
  g_byte_array_set_size(bytes, size ? (guint)ZSTD_compressBound(size) : 0);
  if (size == 0) return;
  size = ZSTD_compress(bytes->data, bytes->len, series->details->str + series->stored_details, size, 1);
  g_byte_array_set_size(bytes, ZSTD_isError(size) ? 0 : (guint)size);
}

// Stores the rows that are not yet stored or, with `whole`, all of them in place of their pieces.
static void store(struct trace_writer *writer, struct series *series, bool whole, bool sealed) {
  size_t width = width_of(series), fresh = series->count - series->stored;
  whole &= !writer->held_back;
  if (whole && series->pieces > 0)
    writer_change(
        writer, "DELETE FROM blocks INDEXED BY blocks_unsealed WHERE owner = ? AND series = ? AND NOT sealed",
        sql_integer(series->owner), sql_integer(series->id));
  if (whole) series->stored = series->stored_details = 0, series->pieces = 0;
  const int64_t *rows = series->rows + series->stored * width;
  size_t count = series->count - series->stored;
  int64_t start_ns = INT64_MAX, end_ns = 0;
  for (size_t i = 0; i < count; i++) {
    start_ns = MIN(start_ns, rows[i * width + ROW_START]);
    end_ns = MAX(end_ns, rows[i * width + ROW_END]);
  }
  if (writer_drops(writer, series_scale_ns(series->id) ? 0 : (int64_t)fresh, start_ns, end_ns)) {
    series->count = series->stored;
    if (series->details) g_string_truncate(series->details, series->stored_details);
    return;
  }
  writer->scratch->hasty = !whole && count < BLOCK_ROWS / 4;  // such a piece is soon replaced
  block_pack(writer->scratch, series_layout(series->id), rows, count, writer->bytes);
  pack_details(series, writer->more_bytes);
  writer_change(writer, "INSERT INTO blocks VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?)", sql_integer(series->owner),
                sql_integer(series->id), sql_integer(sealed), sql_integer(start_ns), sql_integer(end_ns),
                sql_integer((int64_t)count), sql_blob(writer->bytes), sql_blob(writer->more_bytes));
  series->stored = series->count;
  series->stored_details = series->details ? series->details->len : 0;
  series->pieces++;
}

void series_flush(struct trace_writer *writer, struct series *series) {
  if (series->stored < series->count) store(writer, series, series->pieces >= MOST_PIECES, false);
}

// Rows merge when both lie within one multiple of the scale and, if they are loads, share worker and kind.
static bool merge(int64_t *into, const int64_t *row, bool loads, int64_t scale_ns) {
  int64_t start_ns = MIN(into[ROW_START], row[ROW_START]), end_ns = MAX(into[ROW_END], row[ROW_END]);
  if (end_ns > start_ns - start_ns % scale_ns + scale_ns) return false;
  if (loads && (into[LOAD_WORKER] != row[LOAD_WORKER] || into[LOAD_KIND] != row[LOAD_KIND])) return false;
  into[ROW_START] = start_ns;
  into[ROW_END] = end_ns;
  if (loads) into[LOAD_BUSY] += row[LOAD_BUSY];
  for (int column = POOL_QUEUED; !loads && column < POOL_COLUMNS; column++)
    into[column] = MAX(into[column], row[column]);
  return true;
}

static void coarsen(struct trace_writer *writer, const struct series *series) {
  enum { LANES = 4096 };
  G_STATIC_ASSERT((int)LOAD_COLUMNS == (int)POOL_COLUMNS);
  typedef int64_t coarse_row[LOAD_COLUMNS];
  g_autofree coarse_row *merged = g_new(coarse_row, series->count);
  g_autofree int64_t **latest = g_new0(int64_t *, LANES);
  bool loads = series->id < SERIES_DEPTHS;
  size_t count = 0, width = width_of(series);
  int64_t scale_ns = series_scale_ns(series->coarser->id);
  for (size_t i = 0; i < series->count; i++) {
    int64_t *row = merged[count];
    if (series->id != SERIES_WORK)
      memcpy(row, series->rows + i * width, sizeof(coarse_row));
    else if (!load_from_work_row(series->rows + i * width, row))
      continue;
    int64_t **lane = &latest[loads ? (uint64_t)(row[LOAD_WORKER] + row[LOAD_KIND] * 1031) % LANES : 0];
    if (!*lane || !merge(*lane, row, loads, scale_ns)) *lane = merged[count++];
  }
  for (size_t i = 0; i < count; i++) series_add(writer, series->coarser, merged[i], NULL);
  series_flush(writer, series->coarser);
}

void series_seal(struct trace_writer *writer, struct series *series) {
  if (series->count == 0) return;
  store(writer, series, true, true);
  if (writer->held_back) return;
  if (series->coarser) coarsen(writer, series);
  series->count = series->stored = series->stored_details = 0;
  series->pieces = 0;
  if (series->details) g_string_truncate(series->details, 0);
}

static void resize(struct trace_writer *writer, struct series *series, size_t capacity) {
  size_t row_bytes = width_of(series) * sizeof(int64_t);
  writer->buffered_bytes += (int64_t)(capacity * row_bytes) - (int64_t)(series->capacity * row_bytes);
  series->rows = g_realloc(series->rows, capacity * row_bytes);
  series->capacity = capacity;
}

void series_add(struct trace_writer *writer, struct series *series, const int64_t *row, const char *detail) {
  struct value text = detail ? sql_text(detail) : (struct value){0};
  size_t detail_bytes = detail && series->details ? series->details->len + (size_t)text.integer + 1 : 0;
  if (series->count == series->capacity &&
      series->capacity < (series->most_rows ? series->most_rows : BLOCK_ROWS) &&
      (series->capacity < FEWEST_ROWS || writer->buffered_bytes < MOST_BUFFERED_BYTES))
    resize(writer, series, MAX(series->capacity * 2, 8));
  if (series->count == series->capacity || detail_bytes > MOST_DETAIL_BYTES) {
    series_seal(writer, series);
    if (writer_drops(writer, !series_scale_ns(series->id), row[ROW_START], row[ROW_END])) return;
  }
  size_t width = width_of(series);
  memcpy(series->rows + series->count++ * width, row, width * sizeof *row);
  if (!detail) return;
  if (!series->details) series->details = g_string_new(NULL);
  g_string_append_c(g_string_append_len(series->details, detail, text.integer), '\0');
}

void series_clear(struct trace_writer *writer, struct series *series) {
  resize(writer, series, 0);
  if (series->details) g_string_free(series->details, true);
}
