// Puts a thread's Python frames in order among its native ones.
//
// The native frames are those of the snapshot, and the Python frames a moment younger. Each call of the
// evaluator that is the same in both ties the two together. Further in, the thread has moved on.
#pragma once

#include "collector/runtime/python/frames.h"
#include "collector/stack/interpreter.h"

#define PYTHON_UNPLACED SIZE_MAX

struct python_merge {
  // The frames to show begin at these, in each list.
  size_t first_python, first_machine;
  // The machine frame that runs the innermost Python frame, so that those inside it are what that frame has
  // called; PYTHON_UNPLACED if there is none.
  size_t evaluator;
  bool has_returned;  // from Python code that the snapshot was in, and called no other
};

// Sets `places`, for each Python frame, to the index of the machine frame that it goes just inside of. That
// may be one past the last.
struct python_merge python_merge(struct walk *walk, const GArray *frames, uint64_t evaluator_start,
                                 uint64_t evaluator_size, GArray *places);
