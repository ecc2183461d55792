// A finding while it is being put together: findings.c groups and describes, and ranking.c relates and
// orders.
#pragma once

#include "trace/reader.h"

struct problem {
  struct finding finding;
  GArray *episodes;  // in time order: struct episode
  int64_t function;  // a number for its culprit's function, or 0
  int64_t rank_ns;   // the greatest comes first
  bool absorbed;     // by another
};

// Marks those that are part of another, and sorts the array of struct problem.
void problems_rank(GArray *problems, bool relate);
