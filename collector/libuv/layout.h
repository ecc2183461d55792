// libuv's structures, as read from another process: every function of the shared header takes a target first.
#pragma once

#include "collector/proc/target.h"

static inline size_t layout_read_text(struct target *target, char *to, uint64_t address, size_t size) {
  size_t length = strnlen(to, target_read_some(target, address, to, size - 1));
  to[length] = 0;
  return length + 1;
}

#define EVENT_READER struct target *target,
#define EVENT_READER_ARGUMENT target,
#define EVENT_PEEK(to, address, size) target_read(target, address, to, size)
#define EVENT_PEEK_TEXT(to, address, size) layout_read_text(target, to, address, size)
#include "trace/event_libuv_x86_64.h"
