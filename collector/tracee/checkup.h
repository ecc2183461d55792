// Reads a tracee's vitals about once a second, and writes the faults that they show.
#pragma once

#include "collector/diagnose/sample.h"
#include "collector/tracee/tracee.h"

struct checkup;

struct checkup *checkup_new(void);
// A sample of any of its loops' profiles.
void checkup_add_sample(struct checkup *checkup, const struct sample *sample);
void checkup_update(struct tracee *tracee, int64_t ns);
// While its threads are still there, if only the recording ends.
void checkup_take_last(struct tracee *tracee);
// After they have gone. It frees the checkup.
void checkup_close(struct tracee *tracee, int64_t ns, bool ongoing);
