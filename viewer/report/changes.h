// What differs between two traces: which findings are the same problem, and whose time grew or shrank.
#pragma once

#include "viewer/report/overview.h"

enum side { BEFORE, AFTER, SIDES };

// One finding, in either trace or both.
struct finding_change {
  const struct finding *sides[SIDES];
  const char *change;  // "gone", "new", "remains", or "unknown" where the other trace could not have seen it
  const char *doubt;   // why it could not, as a clause that follows "because"; or NULL
};

// Those of BEFORE in their order, and then the new ones: struct finding_change.
GArray *changes_in_findings(const struct overview *const sides[SIDES]);

// A function's or a request's part in the profile.
struct time_change {
  const struct frame *frame;  // one of these two is set
  const struct request *request;
  double share[SIDES];  // of the time recorded
};

// Those that chance would not explain, largest first: struct time_change. NULL, with *doubt set, if either
// profile is not whole.
GArray *changes_in_time(const struct overview *const sides[SIDES], const char **doubt);
