// V8's compiled code and bytecode: which code an address is in, and which source position it stands for.
#pragma once

#include "collector/runtime/node/v8/heap.h"

#define V8_NO_POSITION (-1)

enum v8_code_kind { V8_CODE_OTHER, V8_CODE_REGEXP, V8_CODE_BASELINE, V8_CODE_OPTIMISED };

struct v8_code {
  enum v8_code_kind kind;
  uint64_t header, start, end;
  struct v8_object data;  // deoptimisation data, or the bytecode of baseline code
  struct v8_object positions, relocations;
};

// A position in the script of the function that an entry of the code's inlining table names.
struct v8_inlined_position {
  int32_t position;
  int32_t inlining_id;  // -1 for the function that was compiled
};

// A function that is running, and where in its script.
struct v8_call {
  struct v8_object shared;  // its SharedFunctionInfo
  int32_t position;
};

// Where recent searches ended, which spares a hot loop's samples from repeating them.
struct v8_code_hints {
  uint64_t headers[509];
};

// Goes by the address alone, since the code that runs need not be its function's current one: it may have
// been compiled for one loop, or been thrown away already.
bool v8_code_at(struct v8_heap *heap, struct v8_code_hints *hints, uint64_t address, struct v8_code *code);

// The bytecode of a SharedFunctionInfo.
struct v8_object v8_shared_bytecode(struct v8_heap *heap, struct v8_object shared);
int32_t v8_bytecode_position(struct v8_heap *heap, struct v8_object bytecode, int64_t offset);
int32_t v8_baseline_position(struct v8_heap *heap, const struct v8_code *code, uint64_t address);

// The function that optimised code was compiled for.
struct v8_object v8_optimised_shared(struct v8_heap *heap, const struct v8_code *code);
// The calls inlined at a place in optimised code, innermost first, and last that function. Returns how
// many.
size_t v8_optimised_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t pc, bool interrupted,
                          struct v8_call *calls, size_t capacity);
