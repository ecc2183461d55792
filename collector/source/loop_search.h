// Finds a process's loops that have counters, as its threads come, where no event will tell of them.
#pragma once

#include "collector/tracee/tracee.h"

struct loop_search {
  GHashTable *threads;  // when each is next searched, by tid
  size_t thread_count;
  int64_t due_ns, thread_due_ns;
  bool ran;  // set by the owner: a loop has been busy, so there may be new threads
};

struct loop_search loop_search_new(void);
void loop_search_clear(struct loop_search *search);
// Gives the tracee the loops that it finds. With `first_only` it looks for the first thread's alone.
void loop_search_update(struct loop_search *search, struct tracee *tracee, bool first_only, int64_t ns);
