#include "trace/format/calls.h"

#include "trace/format/schema.h"

const struct layout call_layout = {.columns = CALL_COLUMNS};

struct unpacked_calls {
  size_t count;
  int64_t rows[CALLS_IN_BLOCK][CALL_COLUMNS];
};

struct call_cache {
  struct database *database;
  unsigned most_blocks;
  GHashTable *blocks;  // struct unpacked_calls, by call_block
  struct block scratch;
};

struct call_cache *call_cache_new(struct database *database, unsigned most_blocks) {
  struct call_cache *cache = g_new0(struct call_cache, 1);
  cache->database = database;
  cache->most_blocks = most_blocks;
  cache->blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return cache;
}

void call_cache_free(struct call_cache *cache) {
  g_hash_table_unref(cache->blocks);
  block_clear(&cache->scratch);
  g_free(cache);
}

static struct unpacked_calls *unpack(struct call_cache *cache, int64_t number) {
  g_auto(scoped_query) row =
      database_query(cache->database, "SELECT data FROM calls WHERE block = ?", sql_integer(number));
  if (!query_next(&row)) return NULL;
  size_t size;
  const void *bytes = query_blob(&row, 0, &size);
  block_open(&cache->scratch, &call_layout, bytes, size);
  struct unpacked_calls *calls = g_new(struct unpacked_calls, 1);
  calls->count = MIN(cache->scratch.count, CALLS_IN_BLOCK);
  for (size_t i = 0; i < calls->count; i++) block_row(&cache->scratch, i, calls->rows[i]);
  if (cache->scratch.broken) database_fail(cache->database, "a block of stacks is malformed");
  if (g_hash_table_size(cache->blocks) >= cache->most_blocks) g_hash_table_remove_all(cache->blocks);
  g_hash_table_replace(cache->blocks, GSIZE_TO_POINTER(number), calls);
  return calls;
}

static const int64_t *find_call(struct call_cache *cache, int64_t call) {
  size_t index = (size_t)((call - 1) % CALLS_IN_BLOCK);
  struct unpacked_calls *calls = g_hash_table_lookup(cache->blocks, GSIZE_TO_POINTER(call_block(call)));
  // The last block may have grown since it was unpacked.
  if (!calls || index >= calls->count) calls = unpack(cache, call_block(call));
  return calls && index < calls->count ? calls->rows[index] : NULL;
}

size_t call_cache_stack(struct call_cache *cache, int64_t stack, int64_t *frames) {
  size_t count = 0;
  for (int64_t call = stack; call > 0 && count < DEEPEST_STACK;) {
    const int64_t *row = find_call(cache, call);
    if (!row) return 0;
    frames[count++] = row[CALL_FRAME];
    call = row[CALL_BACK] > 0 ? call - row[CALL_BACK] : 0;
  }
  return count;
}
