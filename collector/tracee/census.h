// Looks at every thread of a process, to find what no event will tell: a loop that was already waiting or
// hung, and work that was already queued or running.
#pragma once

#include "collector/tracee/tracee.h"

void census_take(struct tracee *tracee);
// A while after that, for a process that has shown no loop: its first thread is taken to be a busy one.
void census_guess(struct tracee *tracee);
// The pool alone, for which no thread need be looked at unless `workers_too`.
void census_pool(struct tracee *tracee, bool workers_too);

// Calls `observe` once for each of these threads (ints) of which a snapshot can be had within a few
// milliseconds.
void census_observe(struct program *program, const GArray *tids,
                    void (*observe)(void *context, pid_t tid, const struct observation *), void *context);
