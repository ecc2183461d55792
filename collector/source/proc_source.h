// For a dump: no events come, so a loop that was found busy is looked at again and again, to see that it
// still is.
#pragma once

#include "collector/tracee/tracee.h"

void proc_source_start(struct tracee *tracee);
// Whether enough has been seen to say what each loop and the pool are doing.
bool proc_source_is_done(const struct tracee *tracee);
