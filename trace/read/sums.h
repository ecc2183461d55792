// Numbers by a key of a few words. Equal strings of a trace are at equal addresses, so a string is a word
// too.
#pragma once

#include <glib.h>
#include <stdint.h>

enum { SUM_KEY_WORDS = 6 };

GHashTable *sums_new(void);
// The number with this key, which starts at 0 and stays where it is. Words that are left out are 0.
int64_t *sum_at(GHashTable *sums, const int64_t *key);
#define sum_of(sums, ...) sum_at(sums, (const int64_t[SUM_KEY_WORDS]){__VA_ARGS__})

static inline int64_t word_of(const char *text) {
  return (intptr_t)text;
}
