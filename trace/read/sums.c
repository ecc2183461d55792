#include "trace/read/sums.h"

#include <string.h>

struct sum {
  int64_t key[SUM_KEY_WORDS], value;
};

static guint hash_key(const void *key) {
  uint64_t hash = 0;
  for (int i = 0; i < SUM_KEY_WORDS; i++) hash = hash * 1000003 + ((const uint64_t *)key)[i];
  return (guint)(hash * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean equal_keys(const void *a, const void *b) {
  return memcmp(a, b, offsetof(struct sum, value)) == 0;
}

GHashTable *sums_new(void) {
  return g_hash_table_new_full(hash_key, equal_keys, g_free, NULL);
}

int64_t *sum_at(GHashTable *sums, const int64_t *key) {
  struct sum *sum = g_hash_table_lookup(sums, key);
  if (!sum) {
    sum = g_new0(struct sum, 1);
    memcpy(sum->key, key, sizeof sum->key);
    g_hash_table_add(sums, sum);
  }
  return &sum->value;
}
