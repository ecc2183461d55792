// From a thread's registers and stack to named frames, native and interpreted. Never stops the thread.
#pragma once

#include "collector/arch/arch.h"
#include "collector/proc/proc.h"
#include "trace/model.h"

#define STACK_MAX_FRAMES 256

// A thread at one instant. Of a sleeping thread only the stack pointer and program counter are known.
struct snapshot {
  pid_t tid;  // as we see it
  uint64_t registers[REGISTER_COUNT];
  register_set known;
  // A copy from the stack pointer up. Frames beyond it are read from the live process, where the outer frames
  // of a stalled thread hold still.
  const uint8_t *stack;
  size_t stack_size;
};

// Frames go innermost first. Their strings live until the next walk with the same walker.
struct stack {
  size_t count;
  struct frame frames[STACK_MAX_FRAMES];
  uint64_t addresses[STACK_MAX_FRAMES];  // each frame's program counter or return address
  // The lowest address of each frame, arguments that it is passing included. Inlined frames share theirs, and
  // it is 0 for the one that stands for frames left out.
  uint64_t stack_pointers[STACK_MAX_FRAMES];
  // Where each frame's callee has saved its registers, in SAVED_REGISTERS_BYTES; 0 if that is not known.
  uint64_t kept_at[STACK_MAX_FRAMES];
  bool complete;  // the walk reached the thread's first function
  // What an interpreter can add; each is NULL if it has nothing to say.
  const char *subject;     // what the innermost operation works on or waits for: a pattern, a lock's holder
  const char *file;        // the path that the running file operation was given, unmasked, or NULL
  struct request request;  // that the code is serving
  const char *trigger;     // what the callback is for, where that says more than libuv's handle does
  const char *task;
};

// Each list ends in NULL or is NULL.
struct stack_options {
  const char *const *source_map_folders;
  const char *const *application;  // files and folders that are the application's, whatever the rules say
};

struct interpreter;
struct stack_walker;

// Cheap. Borrows the process and the lists in `options`, which may be NULL. It names native frames alone.
struct stack_walker *stack_walker_new(struct proc *proc, const struct stack_options *options);
void stack_walker_free(struct stack_walker *walker);

// From the next walk on it names this interpreter's frames too; NULL for none. A change ends the life of the
// latest walk's strings.
void stack_walker_set_interpreter(struct stack_walker *walker, const struct interpreter *interpreter);
// The next sentence that the user should read, such as why a source map was not used, or NULL. The caller
// frees it.
char *stack_walker_take_note(struct stack_walker *walker);

// Does ahead of time the reading of symbols that would slow the first walk down.
void stack_walker_prepare(struct stack_walker *walker);

// Call it soon after the snapshot was taken: an interpreter's objects move. Of a stack that is too deep, the
// innermost and outermost frames are kept.
void stack_walk(struct stack_walker *walker, const struct snapshot *snapshot, struct stack *stack);

// The native function that begins at an address, such as a work callback. Its strings live as a stack's do.
bool stack_describe_function(struct stack_walker *walker, uint64_t address, struct frame *frame);
