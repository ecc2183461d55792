// One function's machine code, decoded, with one of its arguments, and the addresses of globals, followed
// through the registers.
#pragma once

#include <glib.h>

#include "collector/arch/arch.h"
#include "collector/proc/image.h"

enum { CODE_UNKNOWN = INT32_MIN };

// What is known just before an instruction, from following the code from its entry.
struct code_state {
  bool reached, is_jump_target;
  int32_t held[REGISTER_COUNT];      // each register is the argument plus this, or CODE_UNKNOWN
  uint64_t anchors[REGISTER_COUNT];  // or it is this address among the globals; else 0
  register_set fetched;              // those that hold the word at their anchor, and not its address
};

typedef struct code {
  uint64_t start, end;
  size_t count;
  struct instruction *at;
  struct code_state *before;
} code_t;

// `argument` is the register to follow. NULL unless a function of a sensible size begins at `address`.
struct code *code_read(struct image *image, uint64_t address, int argument);
struct code *code_read_symbol(struct image *image, const char *name, int argument);
void code_free(struct code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_t, code_free)

// The word that the file has at an address, or 0.
uint64_t code_word(struct image *image, uint64_t address);
// The index of the instruction at an address, or code->count.
size_t code_index(const struct code *code, uint64_t address);
// Where control may go next within the function. Returns how many places.
size_t code_successors(const struct code *code, size_t index, size_t next[2]);
// The offset from the argument of what an instruction addresses, or CODE_UNKNOWN.
int64_t code_field(const struct code *code, size_t index);
// A computed call goes through a function pointer, as a callback does.
bool code_has_computed_call(const struct code *code);
// The first from `index` on, or code->count.
size_t code_next_computed_call(const struct code *code, size_t index);
