// For a dump: what each loop of a tracee is doing now, where it is in no stall.
#pragma once

#include "collector/tracee/tracee.h"

// Whether enough has been seen to say what each loop and the pool are doing.
bool instant_is_known(const struct tracee *tracee);
void instant_write(struct tracee *tracee);
