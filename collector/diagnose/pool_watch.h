// Finds the stretches in which work waited for a full pool: what waited, for how long, and behind what.
#pragma once

#include "collector/diagnose/watch.h"
#include "collector/fold/pool_fold.h"

struct pool_watch {
  struct pool_fold *pool;  // set by the owner; the rest begins as zeros
  struct inquiry inquiry;
  GHashTable *waiters, *holders;
  int64_t end_ns;
  bool only_lookups;
};

// For the fold's two callbacks.
void pool_watch_started(struct pool_watch *watch, const struct pool_request *request, int64_t ns);
void pool_watch_finished(struct pool_watch *watch, const struct pool_request *request, int64_t ns);
// After each pass. True while some work has waited too long.
bool pool_watch_update(struct pool_watch *watch, int64_t ns);
// Writes what is going on, or with `last` concludes it.
void pool_watch_publish(struct pool_watch *watch, bool ongoing, bool last);
