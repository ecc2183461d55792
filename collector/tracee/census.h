// Looks at every thread of a process, to find what no event will tell: a loop that was already waiting or
// hung, and work that was already running.
#pragma once

#include "collector/tracee/tracee.h"

struct census {
  int64_t due_ns;
  int64_t guess_ns;  // when a process that has still shown no loop is taken to have a busy one
};

struct census census_new(void);
// Does what is due, and says when more will be.
void census_update(struct tracee *tracee, int64_t ns);
int64_t census_due_ns(const struct census *census);
// Appends a struct sighting for each of the pool's threads that is running something.
void census_find_work(struct tracee *tracee, GArray *sightings);
