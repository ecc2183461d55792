// Finds a frame's caller by a checked search of the stack, where no sure step leads to it.
#pragma once

#include "collector/stack/step.h"

// Whether the next few frames from a supposed caller are sound. A suspect's call must also lead to the
// running function, which a true caller fails too if it made a tail call.
bool stands_trial(struct unwinder *unwinder, const struct place *running, struct registers caller,
                  bool suspect);
// A sleeping thread's frame pointer is known only if some function below has saved it. The prologue says
// where the frame record should be, and only alloca or arguments on the stack put it further up.
bool search_frame_record(struct unwinder *unwinder, const struct place *place, struct registers *registers);
// On success the registers are the caller's.
bool search_caller(struct unwinder *unwinder, const struct place *place, struct registers *registers);
