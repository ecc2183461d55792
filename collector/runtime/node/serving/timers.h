// The timers of setTimeout and setInterval that keep a loop alive, which to libuv are all one timer.
#pragma once

#include "collector/runtime/node/v8/code.h"

// Timers with one callback.
struct timer_group {
  struct v8_call callback;  // or the function that awaits them; its `shared` is nothing if that is unknown
  int64_t delay_ns;         // UNMEASURED if they differ
  int32_t count;
  bool repeats;
};

// `module` is a function of Node's timers module. Returns how many groups were filled in, and in *total how
// many timers there are, or UNMEASURED. Only some hundreds are looked at, and any others make up a last
// group.
size_t timers_read(struct v8_heap *heap, struct v8_object module, struct timer_group *groups, size_t capacity,
                   int64_t *total);
