// What unwinding needs to know of x86-64's instructions.
#pragma once

#include "collector/stack/memory.h"

// A function's frame record: the caller's frame pointer is where its own points, and the return address next.
enum { WORD_BYTES = 8, FRAME_RECORD_BYTES = 16 };

// How much a function may keep below the stack pointer.
#define RED_ZONE_BYTES 128u

// The registers that a call leaves as they were, as a bit for each DWARF number.
#define CALLEE_SAVED_REGISTERS (1u << 3 | 1u << REGISTER_FP | 0xfu << 12)

// Whether a call instruction ends at the address. *callee is its target, or 0 for an indirect call.
bool x86_64_call_before(struct memory *memory, uint64_t address, uint64_t *callee);
// Whether the code begins by jumping through a pointer, as a PLT entry does.
bool x86_64_is_stub(struct memory *memory, uint64_t address);
// How far below its frame pointer the prologue of a function leaves the stack pointer.
uint64_t x86_64_frame_size(struct memory *memory, uint64_t function);

// Where one instruction can lead; 0 for nowhere.
struct flow {
  uint64_t next, jump;
  bool calls;
};
struct flow x86_64_flow(struct memory *memory, uint64_t address);
