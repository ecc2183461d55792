// What a traced process runs: its libuv, whether it is Node, the means to read its stacks, and its row.
#pragma once

#include "collector/libuv/sites.h"
#include "collector/stack/stack.h"
#include "collector/tracee/context.h"

enum { RUNTIME_SIZE = 48 };

struct program {
  struct context *context;
  struct process row;
  struct proc *proc;
  struct stack_walker *walker;
  const struct libuv *libuv;  // NULL until one is found
  uint64_t libuv_bias;
  bool is_node;
  char runtime[RUNTIME_SIZE];
  char *command;
  GString *notes;
};

// Writes nothing to the trace.
bool program_open(struct program *program, struct context *context, pid_t pid, enum source source,
                  GError **error);
void program_close(struct program *program);

// Looks again at what is mapped. True if `address` is in a libuv, which is then the program's.
bool program_examine(struct program *program, uint64_t address);
// The row's id. A process is written only once there is something to say of it.
int64_t program_id(struct program *program);
void program_set_pool_size(struct program *program, int32_t threads);
// Tells the reader, once, what could not be traced.
void program_note(struct program *program, const char *note);
bool program_memory_is_open(struct program *program);
// False after an exit or an exec.
bool program_is_running(struct program *program);

// The outermost frame of a stack that is uv_run's, or stack->count.
size_t program_run_frame(const struct program *program, const struct stack *stack);
// A stack's phase: PHASE_OUTSIDE if it is whole and has no uv_run, PHASE_UNKNOWN if it cannot be told.
enum phase program_phase(const struct program *program, const struct stack *stack);

// The same examination, for a target that is not being traced. Returns its libuv or NULL.
const struct libuv *program_identify(struct proc *proc, uint64_t *bias, bool *is_node,
                                     char runtime[RUNTIME_SIZE]);
