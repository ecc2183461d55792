// Python's objects, read while Python runs and may be freeing them. An object is its address. Each function
// checks the type of what it is given, and answers 0 or NULL for anything else, so calls can be chained.
#pragma once

#include "collector/runtime/python/layout.h"
#include "collector/stack/memory.h"

struct python_type {
  uint64_t address, base, flags, basic_size, members;
  int64_t dict_offset;
  char name[48];
};

struct python_heap {
  struct memory *memory;
  const struct python_layout *layout;
  uint64_t runtime;  // _PyRuntime, in the process
  // Remembered for a few hundred walks, as classes are seldom freed.
  uint64_t walks;
  struct python_type types[127];
  // Where each name that we look up was last found as a key. Python keeps one copy of a name, so comparing
  // addresses usually spares reading every key.
  struct {
    const char *name;
    uint64_t string;
  } keys[61];
};

// Starts a walk of a heap that was zeroed at first.
void python_heap_begin(struct python_heap *heap, struct memory *memory, const struct python_layout *layout,
                       uint64_t runtime);

// A pointer in a structure, or 0 if `address` is.
uint64_t python_field(struct python_heap *heap, uint64_t address, uint64_t offset);
// The name of a type, or "". It lives until the next call of any function here.
const char *python_type_name(struct python_heap *heap, uint64_t type);
// Whether it is of the type that has this name, or of a subclass.
bool python_is(struct python_heap *heap, uint64_t object, const char *type_name);

// At most `limit` characters of a string, as UTF-8 that the caller frees. NULL if it is none.
char *python_text(struct python_heap *heap, uint64_t string, size_t limit);
bool python_text_is(struct python_heap *heap, uint64_t string, const char *text);
// The same for a C string.
char *python_c_text(struct python_heap *heap, uint64_t address);

// Of a tuple or a list.
uint64_t python_item(struct python_heap *heap, uint64_t sequence, uint64_t index);
uint64_t python_length(struct python_heap *heap, uint64_t sequence);
// What a cell holds, or any other object itself.
uint64_t python_uncell(struct python_heap *heap, uint64_t object);

// `name` must be a constant.
uint64_t python_dict_get(struct python_heap *heap, uint64_t dict, const char *name);
// Fills in up to `capacity` of its values, and returns how many.
size_t python_dict_values(struct python_heap *heap, uint64_t dict, uint64_t *values, size_t capacity);
// One that the instance itself holds, in its dictionary or a slot. `name` must be a constant.
uint64_t python_attribute(struct python_heap *heap, uint64_t object, const char *name);

// An entry of the `sys` module of an interpreter.
uint64_t python_sys(struct python_heap *heap, uint64_t interpreter, const char *name);
