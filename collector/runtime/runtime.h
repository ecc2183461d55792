// All that the collector knows of one kind of program. Each has a folder here, and a row in runtime.c.
#pragma once

#include "collector/diagnose/rules.h"
#include "collector/libuv/structures.h"
#include "collector/libuv/work_name.h"
#include "collector/stack/stack.h"

enum { RUNTIME_VERSION_SIZE = 32, RUNTIME_TITLE_SIZE = 48 };

struct heap_use {
  int64_t used_bytes, limit_bytes;
};

// Timers with one callback and one delay.
struct script_timer {
  struct frame callback;  // its strings last until the walker is next used
  int32_t count;
  int64_t period_ns;
  bool repeats;
};

// Only the name and the rulebook are required. A `loop` is the address of a uv_loop_t, or 0.
struct runtime {
  const char *name;
  const struct rulebook *rulebook;
  // Whether a file holds this runtime. It writes the version, or "" if that is not known.
  bool (*identify)(struct image *image, char version[RUNTIME_VERSION_SIZE]);
  const struct interpreter *interpreter;

  // It runs this many loops of its own, which are not shown.
  unsigned helper_loops;
  bool (*is_helper_loop)(const struct loop_facts *loop);
  // Its other threads with a loop are workers: there to compute, and with no names of their own.
  bool has_workers;
  work_namer *name_work;
  char *(*name_process)(struct proc *proc);  // the caller frees it

  bool (*read_heap)(struct stack_walker *walker, uint64_t loop, struct heap_use *heap);
  // Appends a struct script_timer for those that keep the loop alive. False if they cannot be read.
  bool (*list_timers)(struct stack_walker *walker, uint64_t loop, GArray *timers);
  // What it holds for a uv_stream_t, libuv's queue included; or UNMEASURED.
  int64_t (*unsent_bytes)(struct stack_walker *walker, uint64_t stream);
};

// What a process runs.
struct identity {
  const struct runtime *runtime;  // never NULL
  struct loaded_libuv libuv;
  char title[RUNTIME_TITLE_SIZE];  // "node 22.24.0", "libuv 1.44.2", "epoll"
};

// From the mappings as they were last read.
struct identity runtime_identify(struct proc *proc);
// For a process that has yet to be identified.
const struct runtime *runtime_default(void);
