// Code objects: a function's names, its variables, and which line each instruction came from.
#pragma once

#include "collector/runtime/python/object.h"
#include "collector/stack/ownership.h"

struct python_code {
  uint64_t address;
  char *function, *file;  // the first is the qualified name, from 3.11
  int32_t first_line;
  char **locals;  // the names of its variables, in the order of their slots; free variables come last
  size_t local_count;
  uint64_t instruction_bytes;
  // For the reader to fill in.
  bool owner_known;
  struct owner owner;

  // Addresses are reused, so these say whether it is still the same code.
  uint64_t name_object, lines_object, digest;
  uint64_t checked;  // in which walk
  uint8_t *lines;
  size_t line_bytes;
};

struct python_codes;

struct python_codes *python_codes_new(void);
void python_codes_free(struct python_codes *codes);

// Starts a walk. Bounds the memory held, and so may end the life of the code returned so far.
void python_codes_begin(struct python_codes *codes);
// Asks for what checking the code will need, so that one read can serve a whole stack.
void python_codes_expect(struct python_codes *codes, struct python_heap *heap, uint64_t address);
// NULL if it is no code object. It lives until the next walk.
struct python_code *python_codes_get(struct python_codes *codes, struct python_heap *heap, uint64_t address);

// The line of the instruction at an offset in bytes, or 0 if it has none.
int32_t python_code_line(const struct python_code *code, int32_t minor, int64_t offset);
// The slot of a variable, or -1.
int64_t python_code_slot(const struct python_code *code, const char *name);
