// Turns one process's observations into samples.
#pragma once

#include "collector/runtime/runtime.h"
#include "collector/sample/syscall.h"

// Its owner sets the first two, which it borrows; the rest begins as zeros.
struct resolver {
  const struct identity *identity;
  struct stack_walker *walker;
  struct frame_table *frames;
  struct peer_cache peers;
};

void resolver_clear(struct resolver *resolver);

struct resolving {
  const struct loop_facts *loop;  // the thread's
  bool keeps_idle;                // a thread in its loop's wait gives a sample too
  bool closely;                   // also find what the callback is for, which costs more
};
// NULL if the loop was idle.
struct sample *resolver_sample(struct resolver *resolver, const struct observation *observation,
                               struct resolving how);
