// Source positions for Maglev's code in the releases of Node 24 that give it no position table. They come
// from the places where the code can deoptimise: each call, and each check that can fail.
#pragma once

#include "collector/stack/v8/code.h"

// The position of the call that returns to `pc`, or else of the first such place that the code reaches from
// there.
bool v8_maglev_position(struct v8_heap *heap, const struct v8_code *code, uint64_t pc, bool interrupted,
                        struct v8_inlined_position *position);
