// One function's machine code, decoded, with one of its arguments followed through the registers.
#pragma once

#include <glib.h>

#include "collector/proc/image.h"

// Registers go by their number in an instruction.
enum { CODE_RSI = 6, CODE_RDI = 7, CODE_REGISTERS = 16, CODE_NONE = INT32_MIN };

enum flow { FLOW_NEXT, FLOW_CALL, FLOW_JUMP, FLOW_BRANCH, FLOW_RETURN };

struct instruction {
  uint64_t address;
  const uint8_t *bytes;
  uint8_t size;
  unsigned id;  // Capstone's
  enum flow flow;
  uint64_t target;  // of a direct call or jump; for one through the GOT, its slot; 0 if computed
  bool through_slot;
  uint64_t constant;  // an immediate, or the address of a global
  // Its memory operand.
  int base;  // or CODE_NONE
  int64_t displacement;
  uint8_t access_size;  // 0 for lea, which only computes the address
  bool stores;
  int destination, source;  // of a 64-bit mov, lea or add; else CODE_NONE
  uint16_t written;         // a bit for each register
  // Filled in by following the code from its entry.
  bool reached, is_jump_target;
  int32_t held[CODE_REGISTERS];  // beforehand each register is the argument plus this, or CODE_NONE
};

typedef struct code {
  uint64_t start, end;
  size_t count;
  struct instruction at[];
} code_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_t, g_free)

// NULL unless a function of a sensible size begins at `address`.
struct code *code_read(struct image *image, uint64_t address, int argument);
struct code *code_read_symbol(struct image *image, const char *name, int argument);

// The index of the instruction at an address, or code->count.
size_t code_index(const struct code *code, uint64_t address);
// Where control may go next within the function. Returns how many places.
size_t code_successors(const struct code *code, size_t index, size_t next[2]);
// The offset from the argument of what an instruction addresses, or CODE_NONE.
int64_t code_field(const struct instruction *instruction);
bool code_is_computed_call(const struct instruction *instruction);
bool code_is_callee_saved(int reg);
