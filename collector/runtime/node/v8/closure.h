// The variables that functions have captured. V8 keeps them in a chain of contexts, one for each scope that
// has any.
#pragma once

#include "collector/runtime/node/v8/heap.h"

#define V8_MAX_LISTED_VARIABLES 64

// What is the same in every context of one scope.
struct v8_scope {
  uint64_t address;
  int32_t count;                    // of its variables
  bool top_level;                   // of a file
  uint64_t reassigned, parameters;  // a bit for each of the first variables
};

// Nothing for what is not a function.
struct v8_object v8_closure_context(struct v8_heap *heap, struct v8_object function);
struct v8_object v8_closure_shared(struct v8_heap *heap, struct v8_object function);
// The function that `bind` was called on and the `this` that it was given, or else nothing.
struct v8_object v8_bound_target(struct v8_heap *heap, struct v8_object function);
struct v8_object v8_bound_receiver(struct v8_heap *heap, struct v8_object function);

// Whether V8 made it for one `await`. Its first variable is the function that awaits.
bool v8_context_is_await(struct v8_heap *heap, struct v8_object context);
// NULL unless it is a function's or a block's, and can be read. Lives until the next walk.
const struct v8_scope *v8_context_scope(struct v8_heap *heap, struct v8_object context);
struct v8_object v8_context_outer(struct v8_heap *heap, struct v8_object context);
int32_t v8_context_size(struct v8_heap *heap, struct v8_object context);
uint64_t v8_context_word(struct v8_heap *heap, struct v8_object context, int32_t index);

// A variable of this context or of one around it, or V8_NO_WORD.
uint64_t v8_variable_word(struct v8_heap *heap, struct v8_object context, const char *name);
struct v8_object v8_variable(struct v8_heap *heap, struct v8_object context, const char *name);
