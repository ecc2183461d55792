// What a tracee and its threads are made of, for this folder alone. Each part keeps its own deadlines.
#pragma once

#include "collector/proc/cgroup.h"
#include "collector/tracee/adoption.h"
#include "collector/tracee/census.h"
#include "collector/tracee/monitor.h"
#include "collector/tracee/pool.h"
#include "collector/tracee/rows.h"
#include "collector/tracee/spells.h"
#include "trace/each.h"

#define NEVER INT64_MAX

struct tracee {
  const struct tracee_setup *setup;
  pid_t pid;
  struct proc *proc;
  struct identity identity;
  struct stack_walker *walker;
  struct resolver resolver;
  struct rows *rows;

  GHashTable *threads;  // by tid
  GArray *hints;
  struct census census;
  struct pool pool;
  struct backlog *backlog;
  struct checkup *checkup;
  struct cgroup *cgroup;  // NULL until it is needed
  struct stretch loss;

  bool examined, prepared, samples_itself, following, gone;
  int64_t seen_ns, check_ns, named_ns;
  int64_t rest_until_ns;  // while all its loops wait
};

struct thread {
  struct loop_fold fold;
  bool ignored;  // it runs one of the runtime's helper loops, or one that is yet to be told from them
  bool dumped;   // as its tracee is, kept here for each tick
  struct tracee *tracee;
  pid_t tid;
  struct loop row;          // its id is 0 until it is written
  struct loop_facts facts;  // its address is 0 unless the loop is libuv's, and has been found
  struct adoption adoption;
  struct sampler *sampler;
  struct monitor monitor;
  struct spells spells;
  bool ending;      // with the recording, while the loop goes on
  int64_t seen_ns;  // no event before this is missing
  char *name, *handles;
  GArray *open_spans;
  size_t spans_too_deep;
};

#define TRACEE_EACH_THREAD(tracee, thread) EACH_VALUE(struct thread, thread, (tracee)->threads)

static inline int64_t tracee_now(const struct tracee *tracee) {
  return clock_now(tracee->setup->clock);
}

// It is looked at for a moment only, with no events.
static inline bool tracee_is_dumped(const struct tracee *tracee) {
  return rows_process(tracee->rows)->source == SOURCE_PROC;
}

struct cgroup *tracee_cgroup(struct tracee *tracee);
// Finds its name again, as a title or a role may come late.
void tracee_rename(struct tracee *tracee);
