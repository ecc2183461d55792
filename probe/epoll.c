// Stands in front of libc's epoll functions, which every event loop calls, with libuv or without.
#include <dlfcn.h>
#include <errno.h>
#include <sys/epoll.h>

#include "probe/probe.h"

// The definition that this one hides.
#define NEXT(name)                                                      \
  ({                                                                    \
    static __typeof__(name) *_Atomic next;                              \
    __typeof__(name) *function = atomic_load(&next);                    \
    if (unlikely(!function)) next = function = dlsym(RTLD_NEXT, #name); \
    function;                                                           \
  })

// Counts new epoll descriptors. Until it changes, a descriptor's number cannot have passed to another loop.
static _Atomic u32 epoll_generation;

EXPORT int epoll_create1(int flags) {
  epoll_generation++;
  probe_start((u64)__builtin_return_address(0));
  return NEXT(epoll_create1)(flags);
}

EXPORT int epoll_create(int size) {
  epoll_generation++;
  probe_start(0);
  return NEXT(epoll_create)(size);
}

void probe_adopt(struct ring *ring, u64 loop, int epoll_fd, u64 frame) {
  struct probe_thread *self = &probe_self;
  struct event_adopt *event = probe_reserve(ring, &self->loop_events, sizeof *event);
  self->loop = loop;
  self->epoll_fd = epoll_fd;
  self->epoll_generation = epoll_generation;
  self->adopted_time = self->unchanged_time = 0;
  if (!event) return;
  self->adopted_time = probe_now(ring);
  *event = (struct event_adopt){event_head(EVENT_ADOPT, self->adopted_time, sizeof *event, (u32)epoll_fd),
                                .stack_pointer = frame};
  if (loop) event_fill_adopt(event, loop);
  probe_commit(&self->loop_events, sizeof *event);
  probe_announce_name(ring);
  if (ring->self_sampling && !self->sampling) probe_sampler_start();
}

// Where no redirected call says which loop is the outermost, it is the one that waits highest on the stack.
static bool follow_bare_wait(struct ring *ring, int epoll_fd, u64 frame) {
  struct probe_thread *self = &probe_self;
  bool same = self->wait_frame && epoll_fd == self->epoll_fd;
  if (!same && frame < self->wait_frame) return false;
  if (!same || !self->adopted_time || self->left || self->run_frame ||
      self->epoll_generation != epoll_generation)
    probe_adopt(ring, 0, epoll_fd, frame);
  self->run_frame = 0;
  self->left = false;
  struct ring_stream *stream = self->loop_events.shared;
  if (!self->loop && self->adopted_time && atomic_load(&stream->hint_adopted) == self->adopted_time)
    self->loop = stream->hint_loop;
  return true;
}

// True if this is the wait of the thread's own loop.
EVENT_INLINE bool follow_wait(struct ring *ring, int epoll_fd) {
  struct probe_thread *self = &probe_self;
  u64 frame = (u64)__builtin_frame_address(0);
  if (likely(frame < self->run_frame)) {
    if (epoll_fd != self->epoll_fd) return false;
    if (unlikely(!self->adopted_time)) probe_adopt(ring, self->loop, epoll_fd, frame);
  } else if (!follow_bare_wait(ring, epoll_fd, frame)) {
    return false;
  }
  self->wait_frame = frame;
  return true;
}

EVENT_INLINE bool begin_wait(int epoll_fd, int timeout_ms) {
  struct probe_thread *self = &probe_self;
  if (unlikely(!probe_process->started)) probe_start(0);
  struct ring *ring = probe_listening();
  if (!ring || !follow_wait(ring, epoll_fd)) return false;
  struct event_wait *wait = probe_reserve(ring, &self->loop_events, sizeof *wait);
  if (!wait) return true;
  wait->head = event_head(EVENT_WAIT, probe_step_time(ring), sizeof *wait, (u32)timeout_ms);
  wait->frame = (u32)self->wait_frame;
  if (self->loop) event_fill_depths(wait, self->loop);
  probe_commit(&self->loop_events, sizeof *wait);
  return true;
}

EVENT_INLINE int end_wait(bool own, int epoll_fd, int ready) {
  struct ring *ring = probe_listening();
  if (!ring) return ready;
  // A wait that began before the collector came has no beginning in the ring, but its end starts a busy span.
  if (unlikely(!probe_self.adopted_time)) own = follow_wait(ring, epoll_fd);
  if (!own) return ready;
  u64 time = probe_mark(ring, EVENT_WAKE, ready > 0 ? (u32)ready : 0);
  // With nothing ready, no callback runs before uv_run's next step is marked.
  if (!ready && probe_self.run_frame) probe_self.unchanged_time = time;
  return ready;
}

EXPORT int epoll_wait(int epoll_fd, struct epoll_event *events, int capacity, int timeout) {
  bool own = begin_wait(epoll_fd, timeout);
  return end_wait(own, epoll_fd, NEXT(epoll_wait)(epoll_fd, events, capacity, timeout));
}

EXPORT int epoll_pwait(int epoll_fd, struct epoll_event *events, int capacity, int timeout,
                       const sigset_t *mask) {
  bool own = begin_wait(epoll_fd, timeout);
  return end_wait(own, epoll_fd, NEXT(epoll_pwait)(epoll_fd, events, capacity, timeout, mask));
}

EXPORT int epoll_pwait2(int epoll_fd, struct epoll_event *events, int capacity,
                        const struct timespec *timeout, const sigset_t *mask) {
  __typeof__(epoll_pwait2) *original = NEXT(epoll_pwait2);
  if (!original) {  // a program that looked this up at run time, with a libc that lacks it
    errno = ENOSYS;
    return -1;
  }
  bool own = begin_wait(epoll_fd, timeout ? event_timeout_ms(timeout->tv_sec, timeout->tv_nsec) : -1);
  return end_wait(own, epoll_fd, original(epoll_fd, events, capacity, timeout, mask));
}
