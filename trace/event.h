// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The events that the probe and the eBPF programs both emit. This header needs nothing, so that it compiles
// for the kernel too. The events of one loop are in time order, and each says what its thread does next.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef __UINT64_TYPE__ u64;

enum event_kind {
  // A phase begins. One with nothing to run may go unreported. For pending and closing, `value` counts
  // callbacks.
  EVENT_TIMERS,
  EVENT_PENDING,
  EVENT_IDLE,
  EVENT_PREPARE,
  EVENT_POLL,
  EVENT_CHECK,
  EVENT_CLOSING,
  EVENT_WAIT,   // struct event_wait
  EVENT_WAKE,   // `value` descriptors are ready
  EVENT_ADOPT,  // struct event_adopt
  EVENT_LEAVE,  // uv_run returns `value`: not 0 if the loop is still alive
  EVENT_GAP,    // events were dropped before this one: `value` of them in all, so far
  EVENT_EXIT,   // the thread ends; with EVENT_LAST_THREAD, the process too, with wait status `value`
  EVENT_NAME,   // struct event_label, as are the next two
  EVENT_SPAN_BEGIN,
  EVENT_COUNTER,
  EVENT_SPAN_END,
  EVENT_EXEC,
  EVENT_QUEUED,   // struct event_queued
  EVENT_STARTED,  // struct event_work, as are the rest
  EVENT_FINISHED,
  EVENT_CALLED_BACK,  // `value` is not 0 if it was cancelled
  EVENT_KINDS,
};

enum event_flag {
  EVENT_HAS_DEPTHS = 1,
  EVENT_LAST_THREAD = 2,
  EVENT_COUNTS_IDLE = 4,  // the adopted loop has UV_METRICS_IDLE_TIME, as those that run Node's JavaScript do
  EVENT_UNCOUNTED = 8,    // a wake does not say how many descriptors are ready
  EVENT_MERGED = 16,      // the span before this wait stands for as many as the iterations that it shows
};

struct event {
  u64 time;  // in the source's clock
  u8 kind;
  u8 words;  // the size of the whole event, in units of 8 bytes
  u16 flags;
  u32 value;
};

// The thread enters its loop's epoll wait. `value` is the timeout in milliseconds, as a signed number.
struct event_wait {
  struct event head;
  u32 iterations;  // libuv's own count, from 1.45
  u32 watched, timers, handles, requests;
  u32 frame;  // the low half of its stack pointer, to tell a wait that is deeper than another; 0 if unknown
};

// From here on the thread's loop is the one with epoll descriptor `value`.
struct event_adopt {
  struct event head;
  u64 loop;  // its uv_loop_t, or 0 if the source does not know
  u64 stack_pointer;
};

enum { EVENT_TEXT_SIZE = 200 };

// Text fills as many words as it needs, and may lack its NUL.
struct event_label {
  struct event head;
  u64 number;
  char text[EVENT_TEXT_SIZE];
};

struct event_work {
  struct event head;
  u64 item;  // its struct uv__work; 0 for the one that this thread started
};

// `value` is the uv_req_type.
struct event_queued {
  struct event head;
  u64 item, loop;
  u64 operation;               // a file request's uv_fs_type, or a uv_work_t's work callback
  u64 owner;                   // the vtable of the C++ object around a uv_work_t, if it is one of Node's
  char text[EVENT_TEXT_SIZE];  // the path or host name
};

static inline struct event event_head(enum event_kind kind, u64 time, u64 size, u32 value) {
  return (struct event){.time = time, .kind = (u8)kind, .words = (u8)((size + 7) / 8), .value = value};
}

// Rounded up, so that only a wait that cannot block has timeout 0.
static inline int event_timeout_ms(long seconds, long nanoseconds) {
  return (u64)seconds < 2000000 ? (int)((u64)seconds * 1000 + ((u64)nanoseconds + 999999) / 1000000) : -1;
}
