// Any bytes as a block of each layout and as a histogram; and any rows through packing and back.
#include <assert.h>
#include <string.h>

#include "trace/format/calls.h"
#include "trace/format/rows.h"
#include "trace/histogram.h"

static struct block block, scratch;

static void read_block(int series, const uint8_t *bytes, size_t size) {
  if (!block_open(&block, series_layout(series), bytes, size)) return;
  assert(block_first_from(&block, ROW_END, 1000) <= block.count);
  for (size_t i = 0; i < block.count; i++) {
    int64_t row[BLOCK_COLUMNS], load[LOAD_COLUMNS];
    struct tick tick;
    struct work work;
    struct profile_sample sample;
    struct vitals vitals;
    block_row(&block, i, row);
    if (series == SERIES_TICKS) tick_from_row(row, &tick), assert(tick_end_ns(&tick) >= tick.start_ns);
    if (series == SERIES_WORK) work_from_row(row, &work), load_from_work_row(row, load);
    if (series == SERIES_PROFILE)
      sample_from_row(row, &sample), assert(cause_name(sample.cause) && sample.weight_ns >= 0);
    if (series == SERIES_VITALS) vitals_from_row(row, &vitals), assert(vitals.value[0] >= UNMEASURED);
  }
}

// Makes a block that zstd compresses, which random bytes would hardly ever be, and then spoils one byte of
// it.
static void round_trip(const uint8_t *bytes, size_t size) {
  const struct layout *layout = series_layout(SERIES_DEPTHS);
  size_t count = MIN(size / POOL_COLUMNS, BLOCK_ROWS);
  if (count == 0) return;
  g_autofree int64_t *rows = g_new(int64_t, count * POOL_COLUMNS);
  for (size_t i = 0; i < count * POOL_COLUMNS; i++)
    rows[i] = (int64_t)((uint64_t)bytes[i] << (bytes[i] & 63));
  g_autoptr(GByteArray) packed = g_byte_array_new();
  block_pack(&scratch, layout, rows, count, packed);
  bool opened = block_open(&block, layout, packed->data, packed->len);
  assert(opened && block.count == count);
  for (size_t i = 0; i < count; i++) {
    int64_t row[POOL_COLUMNS];
    block_row(&block, i, row);
    assert(memcmp(row, rows + i * POOL_COLUMNS, sizeof row) == 0);
  }
  packed->data[(bytes[0] | bytes[1] << 8) % packed->len] ^= bytes[2];
  g_autofree uint8_t *exact = g_memdup2(packed->data, packed->len);
  read_block(SERIES_DEPTHS, exact, packed->len);
}

// The same bytes are two blocks, so that a call can name a caller in another.
static void read_calls(const uint8_t *bytes, size_t size) {
  static struct database database;
  if (!database.handle && database_open(&database, ":memory:", SQLITE_OPEN_READWRITE))
    database_execute(&database, "CREATE TABLE calls(block INTEGER PRIMARY KEY, data)");
  database_run(&database, "REPLACE INTO calls VALUES(0, ?1), (1, ?1)",
               (struct value){VALUE_BLOB, (int64_t)size, bytes});
  struct call_cache *cache = call_cache_new(&database, 1);
  int64_t frames[DEEPEST_STACK];
  const int64_t stacks[] = {INT64_MIN,           1,        2, 60, CALLS_IN_BLOCK, CALLS_IN_BLOCK + 2,
                            CALLS_IN_BLOCK + 60, INT64_MAX};
  for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
    assert(call_cache_stack(cache, stacks[i], frames) <= DEEPEST_STACK);
  call_cache_free(cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const int series[] = {SERIES_TICKS,  SERIES_WORK,    SERIES_WORK + 1,
                               SERIES_DEPTHS, SERIES_PROFILE, SERIES_VITALS};
  for (size_t i = 0; i < G_N_ELEMENTS(series); i++) read_block(series[i], bytes, size);
  round_trip(bytes, size);
  read_calls(bytes, size);
  struct histogram histogram = {0};
  histogram_merge(&histogram, bytes, size);
  histogram_percentiles(&histogram);
  histogram_lag(&histogram, NS_PER_S);
  histogram_time_above(&histogram, NS_PER_MS);
  return 0;
}
