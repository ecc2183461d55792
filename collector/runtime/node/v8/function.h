// From a running function to what a person would call it. It takes two steps, as the heap must be read at
// once while a source map can be slow to load.
#pragma once

#include "collector/runtime/node/v8/code.h"
#include "collector/runtime/node/v8/script.h"

struct v8_function {
  struct v8_script *script;  // NULL if the function could not be read
  const char *name;          // NULL if it has none
  // In the script: what is running, where the function begins, and where its name is written.
  int32_t position, start, name_position;
};

// Whether a SharedFunctionInfo is written in JavaScript, rather than built into V8.
bool v8_shared_has_script(struct v8_heap *heap, struct v8_object shared);

// Where the function or script of a ScopeInfo begins, or V8_NO_POSITION.
int32_t v8_scope_start(struct v8_heap *heap, struct v8_object scope);

// It need never have run. The name is kept in `strings`.
struct v8_function v8_function_read(struct v8_heap *heap, struct v8_scripts *scripts, GStringChunk *strings,
                                    struct v8_call call);
// All of zlib's synchronous functions have one name inside Node. This gives each the one that it was called
// by.
void v8_function_name_by_call(struct v8_heap *heap, GStringChunk *strings, struct v8_function *callee,
                              struct v8_call caller);
// Reads nothing of the heap. The frame's strings live until the next walk.
struct frame v8_function_describe(const struct v8_function *function, struct v8_scripts *scripts);
