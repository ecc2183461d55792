// Feeds a tracee from the ring of the probe inside it.
#pragma once

#include "collector/source/feed.h"

// Takes over the descriptor and begins a session. `launched` says that the process is our descendant, and has
// yet to run a loop. NULL if it is no ring of this version, or another collector is reading it.
struct feed *ring_source_start(struct tracee *tracee, struct clock *clock, int fd, bool launched);
// Whether a feed is from this very ring.
bool ring_source_is(const struct feed *feed, int fd);
