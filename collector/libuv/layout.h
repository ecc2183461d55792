// libuv's structures, as read from another process: every function of the shared header takes a process
// first.
#pragma once

#include "collector/proc/proc.h"

static inline size_t layout_read_text(struct proc *proc, char *to, uint64_t address, size_t size) {
  size_t length = strnlen(to, proc_read_some(proc, address, to, size - 1));
  to[length] = 0;
  return length + 1;
}

#define EVENT_READER struct proc *proc,
#define EVENT_READER_ARGUMENT proc,
#define EVENT_PEEK(to, address, size) proc_read(proc, address, to, size)
#define EVENT_PEEK_TEXT(to, address, size) layout_read_text(proc, to, address, size)
#include "trace/event_libuv.h"
