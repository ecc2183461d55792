// A thread's Python frames. They are not on its C stack, and so not in a snapshot: they are read as they are
// a moment later, while the thread may be changing them.
#pragma once

#include "collector/runtime/python/code.h"

// A walk that takes longer was kept off the CPU, and what it found at first may have been freed since.
#define PYTHON_PROMPT_US 500

// One call of the evaluator runs one frame or several, and keeps a record on the C stack.
struct python_anchor {
  uint64_t address;  // of a word in that record, or 0
  uint64_t word;     // what it holds, which tells this call from another at the same depth
};

struct python_frame {
  uint64_t address, previous, code_address, instruction;
  uint64_t generator;  // the coroutine or generator that owns it, or 0
  bool finished;
  struct python_anchor anchor;  // only in the outermost frame of each call of the evaluator
  struct python_code *code;     // NULL if the frame could not be checked
};

// Fills `frames` with the thread's, innermost first. Any that came or went as they were read are left out.
void python_frames_read(struct python_heap *heap, struct python_codes *codes, uint64_t thread,
                        GArray *frames);
// An address on the thread's C stack, or 0 if it is running no Python.
uint64_t python_frames_anchor(struct python_heap *heap, uint64_t thread);
// The frame of a coroutine or generator that is suspended.
bool python_frame_of_generator(struct python_heap *heap, struct python_codes *codes, uint64_t generator,
                               struct python_frame *frame);
// A frame that stands at the first line of a function or a bound method, and has no variables.
bool python_frame_of_function(struct python_heap *heap, struct python_codes *codes, uint64_t callable,
                              struct python_frame *frame);

int32_t python_frame_line(const struct python_heap *heap, const struct python_frame *frame);
// The value of a variable, or 0.
uint64_t python_frame_local(struct python_heap *heap, const struct python_frame *frame, const char *name);
// What a variable holds at each of `count` moments in a row, at most STACK_MAX_FRAMES.
void python_frame_watch_local(struct python_heap *heap, const struct python_frame *frame, const char *name,
                              uint64_t *values, size_t count);
// What a slot of the frame's stack of operands holds, counted from its bottom; it may be a leftover.
uint64_t python_frame_operand(struct python_heap *heap, const struct python_frame *frame, uint64_t index);
// How many operands a suspended frame has.
uint64_t python_frame_depth(struct python_heap *heap, const struct python_frame *frame);
