// Marks a stretch of a process's time in the trace, while it lasts and when it ends.
#pragma once

#include "collector/tracee/tracee.h"

// Call it at each pass with whether the stretch is under way. Only its kind need be set at first.
void marking_update(struct tracee *tracee, struct stretch *stretch, bool under_way, int64_t ns);
