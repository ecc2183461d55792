// Folds a process's threadpool events, which must come in causal order, into work and the pool's depths.
// It reads no clock and no process.
#pragma once

#include <glib.h>

#include "collector/fold/loop_fold.h"

// A request that is outstanding.
struct pool_request {
  uint64_t item;
  struct work work;
  uint64_t callback;  // a C program's work function, or 0
  bool slow;          // a name lookup, of which libuv runs only so many at once
  bool changed;       // since it was last written
  // For one that was found in the queue, not seen to enter it: in how many surveys, and how far back.
  uint32_t surveys, position;
  int64_t full_before_ns;  // pool_fold_full_ns() when it was queued
  GList link;              // in `queued` or `running`
  char detail[];
};

// What only the process can tell of a request.
struct work_facts {
  const char *kind;  // lives as long as the fold
  uint64_t callback;
  bool slow;
  int64_t loop;  // its id, or 0
};

struct pool_hooks {
  // `submitter` is 0 if unknown. The pool has started by now, so this is the time to set `threads`.
  struct work_facts (*describe)(void *owner, const struct event_queued *event, int32_t submitter);
  // For an item that a survey found: the event that must have queued it. False if it is gone.
  bool (*read_item)(void *owner, uint64_t item, struct event_queued *event);
  // Work that is new or has changed. The owner gives it its id.
  void (*on_work)(void *owner, struct work *work);
  void (*on_depth)(void *owner, const struct pool_depth *depth);
  // Told of each start and finish, before the request changes lists.
  void (*on_start)(void *owner, const struct pool_request *request, int64_t ns);
  void (*on_finish)(void *owner, const struct pool_request *request, int64_t ns);
};

struct pool_fold {
  // Set by the owner.
  const struct pool_hooks *hooks;
  void *owner;
  int32_t threads;  // UNMEASURED until the pool has started

  // For the owner to read.
  GQueue queued, running;  // of struct pool_request, oldest first
  int64_t lost;            // requests that were dropped, for there being too many
  struct pool_history history;
  bool traced;  // events are coming
  bool used;

  GHashTable *requests, *workers;
  GArray *changes;
  int32_t finished, slow_running;
  int64_t last_ns, full_ns[2];  // by `slow`: for how long no request of that kind could have started
};

void pool_fold_init(struct pool_fold *pool);
void pool_fold_clear(struct pool_fold *pool);

// An event of a kind from EVENT_QUEUED on, whole.
void pool_fold_event(struct pool_fold *pool, int32_t tid, const struct event *event, int64_t ns);
// Events begin or stop coming. What was outstanding when they stop is lost from sight.
void pool_fold_set_traced(struct pool_fold *pool, bool traced, int64_t ns);

// What a look at the process's memory found. `tid` is the worker that runs it, or 0 while it is queued.
struct sighting {
  uint64_t item;
  int32_t tid;
};
// Makes the outstanding requests those that were seen, queued ones in their order. Without `workers_seen`,
// the running ones are left as they are.
void pool_fold_survey(struct pool_fold *pool, const GArray *sightings, bool workers_seen, int64_t ns);

// Forgets the history, once every loop has been folded up to its end.
void pool_fold_end_pass(struct pool_fold *pool);
// Hands over the outstanding requests that have changed.
void pool_fold_flush(struct pool_fold *pool);
// For how long, in all, a request of this kind would have found no worker.
int64_t pool_fold_full_ns(const struct pool_fold *pool, bool slow, int64_t ns);
