// What `node_interpreter` keeps of one process.
#pragma once

#include "collector/runtime/node/ownership.h"
#include "collector/runtime/node/serving/awaiting.h"
#include "collector/runtime/node/serving/environment.h"
#include "collector/runtime/node/v8/frames.h"
#include "collector/runtime/node/v8/function.h"

// A JavaScript function, and the machine frame that it runs in.
struct running_function {
  size_t machine_index;
  struct v8_object shared;
  struct v8_function function;
};

struct node_reader {
  struct v8_reader v8;
  struct node_ownership *ownership;
  struct v8_scripts *scripts;
  struct environments *environments;
  // Of the latest walk.
  struct awaiting awaiting;
  struct v8_function awaiting_functions[MAX_AWAITING];
  GArray *functions;
  enum v8_foreign foreign[STACK_MAX_FRAMES];  // by machine frame
  bool in_regex;
};

static inline const struct v8_layout *node_reader_layout(const struct node_reader *reader) {
  struct image *v8 = locator_interpreter(reader->v8.locator);
  return v8 ? v8_layout_of(v8) : NULL;
}
