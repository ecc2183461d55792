// Source positions from the exits by which optimised code leaves for the deoptimiser: there is one for each
// call, and for each check that can fail.
#pragma once

#include "collector/runtime/node/v8/code.h"

// A call in code that has been thrown away returns straight to its exit.
bool v8_is_exit(struct v8_heap *heap, uint64_t pc);
bool v8_exit_position(struct v8_heap *heap, const struct v8_code *code, uint64_t pc,
                      struct v8_inlined_position *position);

// For the releases of Node 24 that give Maglev's code no position table: the position of the call that
// returns to `pc`, or else of the first exit that the code can reach from there.
bool v8_maglev_position(struct v8_heap *heap, const struct v8_code *code, uint64_t pc, bool interrupted,
                        struct v8_inlined_position *position);
