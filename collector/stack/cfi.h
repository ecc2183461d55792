// One step from a frame to its caller by the call frame information in .eh_frame, which libdw reads.
#pragma once

#include "collector/proc/image.h"
#include "collector/stack/memory.h"

struct registers {
  uint64_t values[REGISTER_COUNT];
  register_set known;
  bool interrupted;  // the program counter is the next instruction to run, not a return address
  bool sp_is_floor;  // the stack pointer is this or higher: the callee's frame may go on above its record
  bool follows_gap;  // the callee was passed over
  uint64_t kept_at;  // where the callee has saved these registers, if it has; else 0
};

enum step {
  STEP_TAKEN,
  STEP_OUTERMOST,
  STEP_NO_RULE,
  STEP_NEEDS_REGISTER,
  STEP_FAILED,
};

// `address` is the frame's place in the image. The registers change only when a step is taken.
enum step cfi_step(struct image *image, uint64_t address, struct memory *memory, struct registers *registers);
// Works the stack pointer out from the frame pointer, which points to the frame's record. It needs a register
// if the function keeps no frame pointer, or if its value is not known.
enum step cfi_settle(struct image *image, uint64_t address, struct memory *memory,
                     struct registers *registers);
bool cfi_covers(struct image *image, uint64_t address);
// Whether the code is what a signal handler returns to, which no call precedes.
bool cfi_is_signal_return(struct image *image, uint64_t address);
