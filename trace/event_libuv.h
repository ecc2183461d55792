// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Fills events from libuv's structures, for every source alike. The includer first defines how memory is
// read:
//   EVENT_PEEK(to, address, size)       is true if it could be read
//   EVENT_PEEK_TEXT(to, address, size)  copies a string and gives its length with the NUL, or 0
#pragma once

#include "event_processor.h"
#include "trace/event_libuv_offsets.h"

#ifndef EVENT_READER
#define EVENT_READER  // a first parameter for what the macros need, with its comma
#define EVENT_READER_ARGUMENT
#endif

enum { REQUEST_FS = 6, REQUEST_WORK, REQUEST_GETADDRINFO, REQUEST_GETNAMEINFO, REQUEST_RANDOM };

// A longer list is reported as this long.
enum { EVENT_LIST_LIMIT = 65536 };

#define EVENT_INLINE static inline __attribute__((always_inline))

EVENT_INLINE u64 peek_word(EVENT_READER u64 address) {
  u64 word = 0;
  return EVENT_PEEK(&word, address, sizeof word) ? word : 0;
}
#define PEEK_WORD(address) peek_word(EVENT_READER_ARGUMENT(address))

// The loop plus its shift, to which the offsets of its later fields are added. One of those points back to
// it.
EVENT_INLINE u64 event_shifted_loop(EVENT_READER u64 loop) {
  return EVENT_MUTEX_EXCESS > 0 && PEEK_WORD(loop + UV_LOOP_SELF) != loop ? loop + EVENT_MUTEX_EXCESS : loop;
}
#define SHIFTED(loop) event_shifted_loop(EVENT_READER_ARGUMENT(loop))

EVENT_INLINE void event_fill_depths(EVENT_READER struct event_wait *wait, u64 loop) {
  // Few reads, as each is a call in the kernel.
  u64 head[(UV_LOOP_WATCHED + 4) / 8];
  if (!EVENT_PEEK(head, loop, sizeof head)) return;
  wait->head.flags |= EVENT_HAS_DEPTHS;
  wait->handles = (u32)head[UV_LOOP_HANDLES / 8];
  wait->requests = (u32)head[UV_LOOP_REQUESTS / 8];
  wait->watched = (u32)(head[UV_LOOP_WATCHED / 8] >> 32);
  wait->timers = (u32)PEEK_WORD(SHIFTED(loop) + UV_LOOP_TIMERS);
  wait->iterations = (u32)PEEK_WORD(head[UV_LOOP_INTERNAL / 8] + UV_INTERNAL_ITERATIONS);
}

EVENT_INLINE void event_fill_adopt(EVENT_READER struct event_adopt *adopt, u64 loop) {
  adopt->loop = loop;
  adopt->head.value = (u32)PEEK_WORD(loop + UV_LOOP_BACKEND_FD);
  if (PEEK_WORD(PEEK_WORD(loop + UV_LOOP_INTERNAL)) & 1) adopt->head.flags |= EVENT_COUNTS_IDLE;
}

// The length of a list whose nodes keep their successor at `link`, and which ends at `end`.
EVENT_INLINE u32 event_count_list(EVENT_READER u64 head, u64 link, u64 end, u32 limit) {
  u32 count = 0;
  for (u64 node = PEEK_WORD(head); count < limit && node && node != end; count++)
    node = PEEK_WORD(node + link);
  return count;
}

// The type of the request that would begin `offset` before an item, or 0 if none of that loop does.
EVENT_INLINE u32 request_type_at(EVENT_READER u64 item, u64 offset, u64 loop) {
  if (PEEK_WORD(item - offset + UV_REQUEST_LOOP) != loop) return 0;
  return (u32)PEEK_WORD(item - offset + UV_REQUEST_TYPE);
}

// Tries the smallest request first, so that no read is outside the real one.
EVENT_INLINE void event_fill_queued(EVENT_READER struct event_queued *queued, u64 time, u64 item) {
  u64 loop = PEEK_WORD(item + UV_ITEM_LOOP), text = 0, size = __builtin_offsetof(struct event_queued, text);
  u32 type = request_type_at(EVENT_READER_ARGUMENT item, UV_LOOKUP_ITEM, loop);
  queued->item = item;
  queued->loop = loop;
  queued->operation = queued->owner = 0;
  if (type == REQUEST_GETADDRINFO) {
    text = PEEK_WORD(item - UV_LOOKUP_ITEM + UV_LOOKUP_HOST);
  } else if (type == REQUEST_GETNAMEINFO) {
    text = 0;
  } else if ((type = request_type_at(EVENT_READER_ARGUMENT item, UV_WORK_ITEM, loop)) == REQUEST_WORK) {
    u64 request = item - UV_WORK_ITEM;
    queued->operation = PEEK_WORD(request + UV_WORK_CALLBACK);
    // The page before a plain uv_work_t may not be mapped.
    if (request % 4096 >= NODE_WORK_REQUEST) queued->owner = PEEK_WORD(request - NODE_WORK_REQUEST);
  } else if ((type = request_type_at(EVENT_READER_ARGUMENT item, UV_RANDOM_ITEM, loop)) != REQUEST_RANDOM) {
    type = (u32)PEEK_WORD(item - UV_FS_ITEM + UV_REQUEST_TYPE);
    queued->operation = (u32)PEEK_WORD(item - UV_FS_ITEM + UV_FS_TYPE);
    if (type == REQUEST_FS) text = PEEK_WORD(item - UV_FS_ITEM + UV_FS_PATH);
  }
  if (text) size += EVENT_PEEK_TEXT(queued->text, text, sizeof queued->text);
  queued->head = event_head(EVENT_QUEUED, time, size, type);
}
