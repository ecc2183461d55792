// Feeds a tracee from the ring of the probe inside it.
#pragma once

#include "collector/tracee/tracee.h"

// Takes over the descriptor and begins a session. `launched` says that the process is our descendant, and has
// yet to run a loop. False if it is no ring of this version, or another collector is reading it.
bool ring_source_start(struct tracee *tracee, int fd, bool launched);
// Whether a tracee is being fed from this very ring.
bool ring_source_is(const struct tracee *tracee, int fd);
