#include "collector/runtime/node/v8/frame_cache.h"

#include <string.h>

#define MAX_ENTRIES 4096

struct entry {
  struct v8_frame_key key;
  struct v8_frame_answer answer;
  uint64_t digest;  // of the objects that the answer names
  // Reading an object as it moves can give a wrong answer once, but not the same one in two walks.
  uint64_t walk;
  bool confirmed;
};

struct v8_frame_cache {
  GHashTable *entries;
};

static guint hash_key(const void *data) {
  const struct v8_frame_key *key = data;
  return (guint)(key->pc ^ key->bytecode ^ key->bytecode_offset >> 24);
}

static gboolean keys_equal(const void *a, const void *b) {
  return memcmp(a, b, sizeof(struct v8_frame_key)) == 0;
}

struct v8_frame_cache *v8_frame_cache_new(void) {
  struct v8_frame_cache *cache = g_new(struct v8_frame_cache, 1);
  cache->entries = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
  return cache;
}

void v8_frame_cache_free(struct v8_frame_cache *cache) {
  g_hash_table_unref(cache->entries);
  g_free(cache);
}

static uint64_t digest_of(struct memory *memory, const struct v8_frame_answer *answer) {
  uint64_t digest =
      memory_digest(memory, answer->shared) + (answer->code ? memory_digest(memory, answer->code) : 0);
  for (size_t i = 0; i < answer->count; i++)
    digest = digest * 31 + memory_digest(memory, answer->calls[i].shared.address) +
             (uint32_t)answer->calls[i].position;
  return digest;
}

void v8_frame_cache_expect(struct v8_frame_cache *cache, struct v8_heap *heap, struct v8_frame_key key,
                           uint64_t closure) {
  const struct entry *entry = g_hash_table_lookup(cache->entries, &key);
  if (!entry || !entry->confirmed) return;
  memory_expect(heap->memory, closure - 1);
  memory_expect(heap->memory, entry->answer.shared);
  if (entry->answer.code) memory_expect(heap->memory, entry->answer.code);
  for (size_t i = 0; i < entry->answer.count; i++)
    memory_expect(heap->memory, entry->answer.calls[i].shared.address);
}

const struct v8_frame_answer *v8_frame_cache_find(struct v8_frame_cache *cache, struct v8_heap *heap,
                                                  struct v8_frame_key key, uint64_t closure) {
  const struct entry *entry = g_hash_table_lookup(cache->entries, &key);
  const uint64_t *function = entry && entry->confirmed ? memory_glimpse(heap->memory, closure - 1) : NULL;
  size_t shared = (size_t)heap->layout->function_shared / sizeof *function;
  return function && shared < GLIMPSE_WORDS && function[shared] == entry->answer.shared + 1 &&
                 digest_of(heap->memory, &entry->answer) == entry->digest
             ? &entry->answer
             : NULL;
}

void v8_frame_cache_add(struct v8_frame_cache *cache, struct v8_heap *heap, struct v8_frame_key key,
                        const struct v8_frame_answer *answer) {
  struct entry *entry = g_hash_table_lookup(cache->entries, &key);
  uint64_t digest = digest_of(heap->memory, answer), walk = memory_walk(heap->memory);
  bool confirmed = entry && entry->digest == digest && entry->walk != walk;
  if (!entry) {
    if (g_hash_table_size(cache->entries) == MAX_ENTRIES) g_hash_table_remove_all(cache->entries);
    entry = g_new(struct entry, 1);
    entry->key = key;
    g_hash_table_add(cache->entries, entry);
  }
  *entry = (struct entry){key, *answer, digest, walk, confirmed};
}
