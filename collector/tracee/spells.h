// Cuts one loop's time into windows, and writes the faults that show over several: a loop with little rest,
// and connections that it does not get round to accepting.
#pragma once

#include "collector/diagnose/load.h"
#include "collector/tracee/monitor.h"

// Zero it to begin.
struct spells {
  // As the window began.
  int64_t start_ns, stalled_ns, moved_bytes, reads;
  struct loop_load before;
  // Of the window.
  GPtrArray *samples;
  int64_t sampled_ns;
  int32_t fewest_waiting, most_waiting;

  double unsampled;  // the busy time that had no samples of its own lately, as a share of that which had

  struct inquiry busy;
  struct load_spell load;
  struct inquiry backlog;
  struct accept_spell accepting;
};

// Returns the busy time that the sample stands for.
int64_t spells_add_sample(struct thread *thread, struct sample *sample);
// `load` is the loop's at `ns`.
void spells_update(struct thread *thread, const struct loop_load *load, int64_t ns);
void spells_clear(struct thread *thread);
