// One look at each of some threads, whatever they are doing.
#pragma once

#include "collector/sample/observation.h"

// Calls `observe` once for each of these threads (ints) that can be observed within a few milliseconds.
void glance_at_threads(struct proc *proc, const GArray *tids, const struct clock *clock, observer *observe,
                       void *context);
