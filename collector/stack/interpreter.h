// What the stack walker needs from a language's runtime. The walker finds a thread's machine frames and names
// the native ones. An interpreter says which of its own functions those frames are running.
#pragma once

#include "collector/stack/ownership.h"
#include "collector/stack/unwind.h"

// The process that a reader works on. It outlives the reader.
struct interpreted_process {
  struct proc *proc;
  struct locator *locator;
  const struct stack_options *options;
  struct ownership *ownership;
  GQueue *notes;  // sentences for the user, which the queue owns
};

// One walk, good until `add_frames` returns.
struct walk {
  const struct snapshot *snapshot;
  const struct machine_stack *machine;
  struct memory *memory;
  GStringChunk *strings;  // emptied when the next walk begins
  struct stack *stack;    // for its subject, request, trigger and task; frames go through walk_add_frame
  struct stack_walker *walker;
};

// The native functions that a machine frame is running, innermost first: several where some were inlined.
const struct frame *walk_native_frames(struct walk *walk, const struct machine_frame *machine, size_t *count);
// Adds the next frame outwards. `machine` is NULL for one that is not on the stack, such as an awaiting one.
void walk_add_frame(struct walk *walk, struct frame frame, const struct machine_frame *machine);

struct interpreter {
  // Whether this file holds the interpreter's own code, which is never the application's.
  bool (*lives_in)(struct image *image);
  // It compiles at run time. Such code, and its own where that has no call frame information, is unwound by
  // frame pointers, and an anonymous mapping may be a copy of part of its file.
  bool generates_code;

  // A reader holds what is remembered of one process from walk to walk.
  void *(*reader_new)(const struct interpreted_process *process);
  void (*reader_free)(void *reader);
  // Does ahead of time what would slow the first walk down. May be NULL.
  void (*prepare)(void *reader);
  // Adds every frame of the stack, its own and the native ones that it wants kept, and then those that await
  // them. The process runs on meanwhile, so it should read what can change before it names anything.
  void (*add_frames)(void *reader, struct walk *walk);
  // Whose a native library, or a source file of one, is. The package's name lives as long as the reader.
  struct owner (*owner_of)(void *reader, const char *path);
};

// Lends the reader to `visit` outside any walk, if this is the walker's interpreter. The walk has no
// snapshot, machine frames or stack, and ends the life of the latest one's strings.
void stack_walker_visit(struct stack_walker *walker, const struct interpreter *interpreter,
                        void (*visit)(void *reader, struct walk *walk, void *context), void *context);
