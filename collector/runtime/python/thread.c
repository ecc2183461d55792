#include "collector/runtime/python/thread.h"

#define MAX_THREADS 4096
#define MAX_NAME_CHARACTERS 64
// How much deeper a stack may have grown since its snapshot, and how far one that could not be unwound may go
// on.
#define DEEPER_BYTES (64u << 10)
#define UNSEEN_BYTES (512u << 10)

enum { GIL_LAST_HOLDER = 8, GIL_LOCKED = 16 };

// By its stack rather than its id, which 3.10 does not keep, a fork can outdate and a container renumbers.
static bool runs_on(struct python_heap *heap, uint64_t thread, const struct machine_stack *machine) {
  uint64_t anchor = python_frames_anchor(heap, thread);
  return anchor && anchor + DEEPER_BYTES >= machine->frames[0].sp &&
         anchor < machine->frames[machine->count - 1].sp + (machine->complete ? 0 : UNSEEN_BYTES);
}

static uint64_t search(struct python_heap *heap, const struct machine_stack *machine) {
  const struct python_layout *layout = heap->layout;
  int seen = 0;
  for (uint64_t interpreter = python_field(heap, heap->runtime, layout->runtime_interpreters);
       interpreter && seen++ < MAX_THREADS;
       interpreter = python_field(heap, interpreter, layout->interpreter_next))
    for (uint64_t thread = python_field(heap, interpreter, layout->interpreter_threads);
         thread && seen++ < MAX_THREADS; thread = python_field(heap, thread, PYTHON_THREAD_NEXT))
      if (runs_on(heap, thread, machine)) return thread;
  return 0;
}

uint64_t python_thread_find(struct python_heap *heap, struct python_thread_hints *hints, pid_t tid,
                            const struct machine_stack *machine) {
  if (machine->count == 0) return 0;
  uint64_t *hint = &hints->threads[(size_t)tid % G_N_ELEMENTS(hints->threads)];
  if (runs_on(heap, *hint, machine)) return *hint;
  // Its frames may have been changing just as they were read.
  memory_forget(heap->memory);
  uint64_t thread = search(heap, machine);
  if (thread) *hint = thread;
  return thread;
}

uint64_t python_thread_gil_holder(struct python_heap *heap, uint64_t thread) {
  const struct python_layout *layout = heap->layout;
  uint64_t gil = layout->runtime_gil
                     ? heap->runtime + layout->runtime_gil
                     : python_field(heap, python_field(heap, thread, PYTHON_THREAD_INTERPRETER),
                                    layout->interpreter_gil);
  return (int32_t)python_field(heap, gil, GIL_LOCKED) == 1 ? python_field(heap, gil, GIL_LAST_HOLDER) : 0;
}

bool python_thread_collects(struct python_heap *heap, uint64_t thread) {
  return (int32_t)python_field(heap, python_field(heap, thread, PYTHON_THREAD_INTERPRETER),
                               heap->layout->interpreter_collecting) == 1 &&
         python_thread_gil_holder(heap, thread) == thread;
}

char *python_thread_name(struct python_heap *heap, const GArray *frames) {
  const struct python_frame *first =
      frames->len ? &g_array_index(frames, struct python_frame, frames->len - 1) : NULL;
  if (!first || !first->code) return NULL;
  if (g_str_equal(first->code->function, "<module>")) return g_strdup("MainThread");
  if (!g_str_has_suffix(first->code->file, "/threading.py")) return NULL;
  return python_text(heap, python_attribute(heap, python_frame_local(heap, first, "self"), "_name"),
                     MAX_NAME_CHARACTERS);
}
