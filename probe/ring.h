// What the probe and the collector share: the memory that events pass through, and the greeting in which a
// launched program hands that memory over and is told which calls to redirect.
//
// Each thread writes streams of its own, so no event needs a lock. A stream is a chain of chunks from one
// pool, lowest first, so the memory that is touched is only as large as the collector's backlog.
#pragma once

#include <stdatomic.h>

#include "event_processor.h"
#include "trace/event.h"

#define RING_NAME "loopscope"  // of the memfd
#define RING_SOCKET_VARIABLE "LOOPSCOPE_SOCKET"

enum {
  RING_VERSION = 0x6c730001,
  RING_CHUNKS = 4096,
  RING_CHUNK_WORDS = 2047,
  RING_STREAMS = 4096,
  RING_MAILBOXES = 32,
  RING_STACK_SIZE = 48 * 1024,
};

struct ring_chunk {
  _Atomic u32 used;  // words
  _Atomic u32 next;  // 1 + the chunk that follows; set once this one is full
  u64 words[RING_CHUNK_WORDS];
};

// Work has streams apart, because the collector must order it across threads before it folds any loop.
enum stream_state { STREAM_FREE, STREAM_CLAIMED, STREAM_LOOP, STREAM_WORK };

struct ring_stream {
  _Atomic u32 state;
  u32 tid;              // in the program's own PID namespace
  _Atomic u32 first;    // 1 + its first chunk
  _Atomic u32 closed;   // the thread has ended
  _Atomic u64 dropped;  // events for which there was no chunk
  // From the collector, where no call is redirected: the uv_loop_t that it found for an EVENT_ADOPT.
  _Atomic u64 hint_loop;
  _Atomic u64 hint_adopted;      // that event's time
  _Atomic u32 sample_period_us;  // 0 while no samples are wanted
  u32 unused[5];
};

enum mailbox_state { MAILBOX_FREE, MAILBOX_WRITING, MAILBOX_FULL };

// A sample that a thread took of itself, where the kernel refuses perf to the collector.
struct ring_mailbox {
  _Atomic u32 state;
  u32 tid;
  u64 time, stack_size;
  u64 registers[EVENT_REGISTERS];  // by DWARF number
  u8 stack[RING_STACK_SIZE];
};

struct ring {  // NOLINT(clang-analyzer-optin.performance.Padding): each side writes cache lines of its own
  // Read at every event, and written only when a collector comes or goes.
  u32 version;
  _Atomic u32 session;  // 0 while nobody listens; never the same twice
  u32 use_counter;      // times are the processor's counter, not CLOCK_MONOTONIC
  u32 self_sampling;
  u32 collector_pid;       // if it shares the program's PID namespace
  u32 came_later;          // so it is no ancestor
  _Atomic u32 redirected;  // libuv's calls come through the probe
  _Atomic u32 redirect_errno;
  u64 second;  // how long one is, in the events' clock

  _Alignas(64) _Atomic u64 heartbeat;
  _Alignas(64) _Atomic u64 exit_time;
  _Atomic u64 streamless;    // events of threads for which there was no stream
  _Atomic u32 stream_count;  // no stream from this one up has been used
  _Atomic u32 sample_count;
  _Alignas(64) _Atomic u64 chunks_taken[RING_CHUNKS / 64];
  struct ring_stream streams[RING_STREAMS];
  _Alignas(EVENT_LARGEST_PAGE) struct ring_chunk chunks[RING_CHUNKS];
  struct ring_mailbox mailboxes[RING_MAILBOXES];
};

// Sent with the ring's descriptor.
struct ring_greeting {
  u64 version;
  u64 caller;  // code that is making an epoll descriptor: perhaps a libuv that has yet to run
};

enum redirect_kind {
  // The calls of the phases come first, numbered as their events.
  REDIRECT_SUBMIT = EVENT_CLOSING + 1,  // the call that locks the pool's queue, once an item is filled in
  REDIRECT_LEAVE,                       // the last pops before a return from uv_run
};

struct ring_redirect {
  u64 address;
  u64 target;  // of a direct call, or where an indirect one keeps it
  u8 kind, size;
  u8 item_register;  // by its number in an instruction
  short item_offset;
  u8 bytes[8];  // what must be there now
};

enum { RING_REDIRECTS = 24 };

// The answer to a greeting.
struct ring_plan {
  u32 count;
  struct ring_redirect redirects[RING_REDIRECTS];
};
