// Names the built-in function that a Python frame is calling, as Python does: "time.sleep",
// "re.Pattern.match". Its C function has another name, and in a stripped interpreter none.
#pragma once

#include "collector/runtime/python/frames.h"

struct python_builtin {
  size_t index;      // among the functions that were offered
  char *name;        // the caller frees it
  uint64_t pattern;  // the string of the regular expression that it runs, or 0
};

// `functions` are where the native functions inside the frame begin. A frame's operands include leftovers,
// so one counts only if its C function is among these.
bool python_builtin_find(struct python_heap *heap, const struct python_frame *frame,
                         const uint64_t *functions, size_t count, struct python_builtin *builtin);
// Whether one of `functions` is a method of this object's own type.
bool python_builtin_is_method(struct python_heap *heap, uint64_t object, const uint64_t *functions,
                              size_t count);
