// Folds away the frames of the runtime and of libraries, so that the application's own stand out.
#pragma once

#include "trace/reader.h"

struct folded_frame {
  struct frame frame;
  guint hidden;  // if above 0, this stands for so many frames, and `frame` is the outermost of them
};

// A stack as struct folded_frame, innermost first. What the application called directly stays in sight, and a
// stack with no frame of the application's is left whole. The caller frees it.
GArray *fold_stack(struct trace *trace, int64_t stack, bool fold);
