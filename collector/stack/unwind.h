// From a snapshot to the chain of machine frames, still nameless. Uses call frame information where there is
// some, frame pointers in generated code, and a checked search of the stack where neither will do.
#pragma once

#include "collector/stack/locator.h"
#include "collector/stack/memory.h"

// Of a stack that is too deep, this many of the frames kept are the outermost.
#define OUTERMOST_FRAMES_KEPT 64

struct machine_frame {
  uint64_t pc, sp, fp;
  uint64_t link;     // the link register, if it is known; else 0
  uint64_t kept_at;  // where its callee has saved its registers, or 0
  bool interrupted;  // pc is the next instruction to run, not a return address
  bool chained;      // has no call frame information, and fp leads on to the caller, as in generated code
};

struct machine_stack {
  size_t count;
  struct machine_frame frames[STACK_MAX_FRAMES];  // one whose pc is 0 stands for frames left out
  bool complete;
};

void unwind(struct locator *locator, struct memory *memory, const struct snapshot *snapshot,
            struct machine_stack *stack);

// An address within the instruction that the frame is running: a return address can lie past its function.
static inline uint64_t machine_frame_instruction(const struct machine_frame *frame) {
  return frame->pc - !frame->interrupted;
}
