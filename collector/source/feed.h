// How a source feeds one tracee. A source calls the tracee, and nothing above it: what concerns the recorder,
// it returns.
#pragma once

#include "collector/tracee/tracee.h"

// The first member of each source's own structure.
struct feed {
  const struct feed_methods *methods;
};

// The steps of a pass, in order. The first three may be NULL.
struct feed_methods {
  // Before the pass's moment is read.
  void (*collect)(struct feed *feed);
  // Hands over the events up to `ns`, or as many as one pass allows. Returns the moment up to which it has.
  int64_t (*drain)(struct feed *feed, int64_t ns);
  // After the tracee has advanced. Returns when it next needs a pass.
  int64_t (*settle)(struct feed *feed, int64_t ns);
  // Frees it. Returns when the process exited, if it knows better than `ns`.
  int64_t (*close)(struct feed *feed, int64_t ns, bool exited);
};
