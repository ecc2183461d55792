// Finds the stretches in which work waited for a full pool: what waited, for how long, and behind what.
#pragma once

#include "collector/fold/pool_fold.h"

struct pool_jam {
  // Set by the owner; the rest begins as zeros.
  const struct pool_fold *pool;
  int64_t threshold_ns;

  // For the owner to read.
  bool open, began_earlier;
  int64_t start_ns, end_ns;

  GHashTable *waiters, *holders;
  bool only_lookups;
};

// For the fold's two hooks.
void pool_jam_started(struct pool_jam *jam, const struct pool_request *request, int64_t ns);
void pool_jam_finished(struct pool_jam *jam, const struct pool_request *request, int64_t ns);
// After each pass. True while some work has waited too long.
bool pool_jam_update(struct pool_jam *jam, int64_t ns);
// Whether one is open, but nothing has been late for a while.
bool pool_jam_is_over(const struct pool_jam *jam, int64_t ns);
void pool_jam_close(struct pool_jam *jam);

struct jam_verdict {
  char *detail;  // the caller frees it
  const char *advice;
  uint64_t callback;  // the function of the work that held the pool longest, or 0
};
// Of the jam that is open.
struct jam_verdict pool_jam_verdict(const struct pool_jam *jam);
