// For a dump: no events come, so a loop that was found busy is looked at again and again, to see that it
// still is.
#pragma once

#include "collector/source/feed.h"

struct feed *proc_source_start(struct tracee *tracee, const struct clock *clock);
