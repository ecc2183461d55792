// Reads libuv's structures out of a running process. They change as they are read, so all is checked.
#pragma once

#include "collector/libuv/loaded.h"
#include "trace/event.h"

struct loop_facts {
  uint64_t address;
  int epoll_fd;
  bool counts_idle;  // UV_METRICS_IDLE_TIME
  // Together these change with every iteration.
  uint64_t time_ms, iterations;
  bool nested_for_child;  // a callback has started a child and then run this loop again, to wait for it
};

bool libuv_read_loop(const struct loaded_libuv *uv, uint64_t address, struct loop_facts *loop);
// Looks for the loop with this descriptor among the pointers on a stack, from `stack_pointer` up.
bool libuv_find_waiting_loop(const struct loaded_libuv *uv, uint64_t stack_pointer, int epoll_fd,
                             struct loop_facts *loop);
// A function's stack pointer, and where its callee has saved its registers.
struct calling_frame {
  uint64_t stack_pointer, kept_at;
};
// Looks for the loop that a uv_run has handed to its callees.
bool libuv_find_running_loop(const struct loaded_libuv *uv, struct calling_frame run,
                             struct loop_facts *loop);
// The same for the item that a worker is running; 0 if none is found.
uint64_t libuv_find_running_item(const struct loaded_libuv *uv, struct calling_frame worker);

// Appends the items in the pool's queues, oldest first, as uint64_t, up to `limit` of them.
void libuv_list_queued(const struct loaded_libuv *uv, GArray *items, size_t limit);
// Fills in the event that queued an item. False if it is no request.
bool libuv_read_item(const struct loaded_libuv *uv, uint64_t item, struct event_queued *event);
// The number of the pool's threads; UNMEASURED until it has started.
int32_t libuv_pool_size(const struct loaded_libuv *uv);
bool libuv_loop_watches(const struct loaded_libuv *uv, uint64_t loop, int fd);
