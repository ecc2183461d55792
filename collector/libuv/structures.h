// Reads libuv's structures out of a running process. They change as they are read, so all is checked.
#pragma once

#include "collector/tracee/program.h"

struct loop_facts {
  uint64_t address;
  int epoll_fd;
  bool counts_idle;  // UV_METRICS_IDLE_TIME
  // Together these change with every iteration.
  uint64_t time_ms, iterations;
};

bool memory_read_loop(struct program *program, uint64_t address, struct loop_facts *loop);
// Looks for the loop with this descriptor among the pointers on a stack, from `stack_pointer` up.
bool memory_find_waiting_loop(struct program *program, uint64_t stack_pointer, int epoll_fd,
                              struct loop_facts *loop);
// Looks for the loop that the uv_run whose frame is at `stack_pointer` has handed to its callees.
bool memory_find_running_loop(struct program *program, uint64_t stack_pointer, struct loop_facts *loop);
// The same for the item that a worker, whose own frame is at `stack_pointer`, is running; 0 if none is found.
uint64_t memory_find_running_item(struct program *program, uint64_t stack_pointer);

// Appends the items in the pool's queues, oldest first, as uint64_t, up to `limit` of them.
void memory_list_queued(struct program *program, GArray *items, size_t limit);
// "2 tcp, 1 timer": the handles and requests that keep a loop alive. The caller frees it.
char *memory_describe_handles(struct program *program, uint64_t loop);
bool memory_loop_watches(struct program *program, uint64_t loop, int fd);
