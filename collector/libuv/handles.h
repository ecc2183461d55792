// Reads a loop's handles out of a running process.
#pragma once

#include <uv.h>

#include "collector/libuv/loaded.h"

struct libuv_handle {
  uint64_t address;
  uv_handle_type type;
  bool active, referenced;
  bool is_pool_signal;  // the loop's own, by which the pool says that work is done
  int fd;               // of a stream, a UDP socket or a poll handle; else -1
  pid_t child;          // in the process's own PID namespace
  uint64_t unsent_bytes;
};

// False unless a handle of this loop is there.
bool libuv_read_handle(const struct loaded_libuv *uv, uint64_t loop, uint64_t address,
                       struct libuv_handle *handle);
// The same for a pointer to the handle or to its I/O watcher.
bool libuv_find_handle(const struct loaded_libuv *uv, uint64_t loop, uint64_t pointer,
                       struct libuv_handle *handle);
// struct libuv_handle, oldest first. The caller frees the array.
GArray *libuv_list_handles(const struct loaded_libuv *uv, uint64_t loop);
// "2 tcp, 1 timer": the handles and requests that keep a loop alive. libuv stops a timer that does not repeat
// before it calls it, so `in_timer` counts one more. The caller frees it.
char *libuv_describe_handles(const struct loaded_libuv *uv, uint64_t loop, const GArray *handles,
                             bool in_timer);
