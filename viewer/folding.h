// The one way to fold a stack, so that the application's frames stand out and are never hidden.
#pragma once

#include "trace/reader.h"

enum folding {
  FOLD_NOTHING,
  // For a flame graph. The frames of the application and of its packages stay, and what they call directly.
  FOLD_RUNTIME,
  // For a stack that is read. The application's frames stay, with what they call directly, the way into each
  // package at work, and the innermost native and interpreted frames. A recursion is shown once.
  FOLD_LIBRARIES,
};

struct stack_row {
  struct frame frame;  // if it is folded, the outermost, with a package only if all of them share it
  guint folded;        // how many frames it stands for, or 0 for one that is shown
  bool runtime;        // all of those are the runtime's or the system's
};

// Innermost first: struct stack_row. The caller frees it.
GArray *folding_rows(struct trace *trace, int64_t stack, enum folding folding);
// "hashPassword  auth.js:42", "login  routes.js:17 (awaiting)", "(12 frames of pg)". Safe; the caller frees
// it.
char *folding_row_text(const struct stack_row *row, bool brief);
// What to say under those rows, if no frame is the application's or one is minified; or NULL.
const char *folding_remark(const GArray *rows);

// Whatever their lines. Either may be NULL.
bool frames_share_function(const struct frame *frame, const struct frame *other);
