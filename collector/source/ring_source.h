// Feeds a tracee from the ring of the probe inside it.
#pragma once

#include "collector/tracee.h"

// A descriptor for the ring of a running process, or -1 if it has none that we may open.
int ring_source_find(pid_t pid);

// Closes the descriptor, and says whether a session could begin.
bool ring_source_is_free(int fd);
// Takes over the descriptor and begins a session. `launched` says that the process is our descendant, and has
// yet to run a loop. False if it is no ring of this version, or another collector is reading it.
bool ring_source_start(struct tracee *tracee, int fd, bool launched);
// Whether a tracee is being fed from this very ring.
bool ring_source_is(const struct tracee *tracee, int fd);
