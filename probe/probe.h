// The state that the parts of libloopscope.so share, and the path of an event into the ring.
//
// Every child of a traced program inherits this library. So it uses only what glibc and musl both have, keeps
// errno, takes no lock and makes no system call for an event, and exports only what it must.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "probe/ring.h"

static inline u64 probe_copy_text(char *to, const char *from, u64 size) {
  u64 length = strnlen(from, size - 1);
  memcpy(to, from, length);
  to[length] = 0;
  return length + 1;
}

#define EVENT_PEEK(to, address, size) (__builtin_memcpy(to, (const void *)(address), size), true)
#define EVENT_PEEK_TEXT(to, address, size) probe_copy_text(to, (const char *)(address), size)
#include "trace/event_libuv.h"

#define EXPORT __attribute__((visibility("default")))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#pragma GCC visibility push(hidden)

// On a page that the kernel wipes in the child of any kind of fork, which must not write to its parent's
// ring.
struct probe_process {
  struct ring *ring;
  bool started;
  pthread_mutex_t lock;  // for starting and for redirecting
};

struct probe_stream {
  u64 *cursor, *end;
  struct ring_chunk *chunk;
  struct ring_stream *shared;
  bool dropping;
};

struct probe_thread {
  u32 session;  // that the streams belong to
  struct probe_stream loop_events, work_events;
  // The thread's outermost loop.
  u64 loop;            // its uv_loop_t, while that is known to be alive
  u64 run_frame;       // where uv_run's frame ends; 0 outside it
  u64 wait_frame;      // where its last wait's frame began
  u64 adopted_time;    // 0 if this session has not been told of it
  u64 unchanged_time;  // of the last step, if the loop has nothing to do before the next; else 0
  u32 epoll_generation;
  int epoll_fd;
  bool left;  // uv_run has returned
  // For sampling itself.
  bool sampling;
  int timer;
  u32 timer_pid;
  u64 stack_low, stack_high;
  char name[64];
};

extern struct probe_process *probe_process;
extern __thread struct probe_thread probe_self __attribute__((tls_model("initial-exec")));

// start.c: makes the ring, once, and greets the collector if there is one. `caller` may be 0.
void probe_start(u64 caller);
// redirect.c: all or nothing. Returns 0 or an errno.
int probe_redirect(const struct ring_plan *plan);
// stream.c
void probe_join_session(struct ring *ring, u32 session);
bool probe_stream_extend(struct ring *ring, struct probe_stream *stream);
// epoll.c: tells the collector which loop is the thread's. `loop` may be 0.
void probe_adopt(struct ring *ring, u64 loop, int epoll_fd, u64 frame);
// sampler.c
void probe_sampler_start(void);
void probe_sampler_stop(void);
// annotate.c
void probe_announce_name(struct ring *ring);

// Redirected calls come to these, with the function that they were meant for.
typedef void phase_function(u64 loop, int timeout);
typedef void phase_hook(u64 loop, int timeout, phase_function *original);
extern phase_hook *const probe_phase_hooks[EVENT_CLOSING];
int probe_leave(int alive);
void probe_submit(void *first, long second, void (*original)(void *, long), u64 item);

#pragma GCC visibility pop

// The ring, if a collector listens.
EVENT_INLINE struct ring *probe_listening(void) {
  struct ring *ring = probe_process->ring;
  if (!ring) return NULL;
  u32 session = atomic_load_explicit(&ring->session, memory_order_acquire);
  if (!session) return NULL;
  if (unlikely(session != probe_self.session)) probe_join_session(ring, session);
  return ring;
}

static __attribute__((noinline, unused)) u64 probe_monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

EVENT_INLINE u64 probe_now(const struct ring *ring) {
  return likely(ring->use_counter) ? event_counter() : probe_monotonic_ns();
}

// Reading the clock is most of an event's cost, so two steps with nothing between them share one reading.
EVENT_INLINE u64 probe_step_time(const struct ring *ring) {
  u64 time = probe_self.unchanged_time;
  probe_self.unchanged_time = 0;
  return time ? time : probe_now(ring);
}

// Room for an event, or NULL if it must be dropped.
EVENT_INLINE void *probe_reserve(struct ring *ring, struct probe_stream *stream, u64 size) {
  if (unlikely((u64)(stream->end - stream->cursor) < size / 8) && !probe_stream_extend(ring, stream))
    return NULL;
  return stream->cursor;
}

EVENT_INLINE void probe_commit(struct probe_stream *stream, u64 size) {
  stream->cursor += size / 8;
  atomic_store_explicit(&stream->chunk->used, (u32)(stream->cursor - stream->chunk->words),
                        memory_order_release);
}

// Returns the event's time, or 0 if it was dropped.
EVENT_INLINE u64 probe_mark(struct ring *ring, enum event_kind kind, u32 value) {
  struct event *event = probe_reserve(ring, &probe_self.loop_events, sizeof *event);
  if (!event) return 0;
  u64 time = probe_step_time(ring);
  *event = event_head(kind, time, sizeof *event, value);
  probe_commit(&probe_self.loop_events, sizeof *event);
  return time;
}
