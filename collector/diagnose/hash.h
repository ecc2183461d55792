// The keys by which frames and samples are told apart. A key is never 0, which stands for none.
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_add(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  return (hash ^ hash >> 29) | UINT64_C(1) << 63;
}

// NULL counts as empty.
static inline uint64_t hash_add_text(uint64_t hash, const char *text) {
  size_t length = text ? strlen(text) : 0;
  uint64_t word;
  for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
    memcpy(&word, text, sizeof word);
    hash = hash_add(hash, word);
  }
  for (word = 0; length; length--) word = word << 8 | (uint8_t)*text++;
  return hash_add(hash, word);
}
