// Receives uv_run's redirected calls. Reading the clock is most of an event's cost, so a phase that has
// nothing to run is passed over. Pending and closing are often inlined, so the phase before each announces
// it.
#include "probe/probe.h"

static bool list_is_empty(u64 head) {
  return PEEK_WORD(head) == head;
}

static bool timer_is_due(u64 loop) {
  u64 node = PEEK_WORD(SHIFTED(loop) + UV_LOOP_TIMER_HEAP);
  return node &&
         PEEK_WORD(node - UV_TIMER_HEAP_NODE + UV_TIMER_DUE) <= PEEK_WORD(SHIFTED(loop) + UV_LOOP_TIME);
}

static __attribute__((noinline)) bool enter_run(u64 loop, u64 frame) {
  struct probe_thread *self = &probe_self;
  // A frame at or above the known one is not nested in it: longjmp or an exception has left that uv_run.
  if (frame < self->run_frame && loop != self->loop) return false;
  int epoll_fd = (int)PEEK_WORD(loop + UV_LOOP_BACKEND_FD);
  if (loop != self->loop || epoll_fd != self->epoll_fd) self->adopted_time = 0;
  self->loop = loop;
  self->epoll_fd = epoll_fd;
  self->run_frame = frame;
  self->left = false;
  return true;
}

// The ring, if this is the thread's outermost loop and a collector listens.
EVENT_INLINE struct ring *follow(u64 loop) {
  struct probe_thread *self = &probe_self;
  u64 frame = (u64)__builtin_dwarf_cfa();
  if (unlikely(frame != self->run_frame || loop != self->loop) && !enter_run(loop, frame)) return NULL;
  struct ring *ring = probe_listening();
  if (ring && unlikely(!self->adopted_time))
    probe_adopt(ring, loop, (int)PEEK_WORD(loop + UV_LOOP_BACKEND_FD), frame);
  return ring;
}

EVENT_INLINE void announce(u64 loop, enum event_kind kind, u64 head, u64 link, u64 end) {
  if (likely(PEEK_WORD(head) == end)) return;
  struct ring *ring = follow(loop);
  if (ring) probe_mark(ring, kind, event_count_list(head, link, end, EVENT_LIST_LIMIT));
}

EVENT_INLINE void announce_pending(u64 loop) {
  announce(loop, EVENT_PENDING, loop + UV_LOOP_PENDING, 0, loop + UV_LOOP_PENDING);
}

static void on_timers(u64 loop, int unused, phase_function *original) {
  struct ring *ring = follow(loop);
  if (ring && timer_is_due(loop)) probe_mark(ring, EVENT_TIMERS, 0);
  original(loop, unused);
  announce_pending(loop);
}

static void on_idle(u64 loop, int unused, phase_function *original) {
  struct ring *ring = follow(loop);
  if (ring && !list_is_empty(SHIFTED(loop) + UV_LOOP_IDLE)) probe_mark(ring, EVENT_IDLE, 0);
  original(loop, unused);
}

static void on_prepare(u64 loop, int unused, phase_function *original) {
  struct ring *ring = follow(loop);
  if (ring && !list_is_empty(SHIFTED(loop) + UV_LOOP_PREPARE)) probe_mark(ring, EVENT_PREPARE, 0);
  original(loop, unused);
}

static void on_poll(u64 loop, int timeout, phase_function *original) {
  struct ring *ring = follow(loop);
  u64 time = ring ? probe_mark(ring, EVENT_POLL, 0) : 0;
  // It goes straight to its wait, unless it has changes for epoll, or nothing to wait for.
  if (list_is_empty(loop + UV_LOOP_WATCHER_QUEUE) && (u32)PEEK_WORD(loop + UV_LOOP_WATCHED))
    probe_self.unchanged_time = time;
  original(loop, timeout);
  announce_pending(loop);
}

static void on_check(u64 loop, int unused, phase_function *original) {
  struct ring *ring = follow(loop);
  if (ring && !list_is_empty(SHIFTED(loop) + UV_LOOP_CHECK)) probe_mark(ring, EVENT_CHECK, 0);
  original(loop, unused);
  announce(loop, EVENT_CLOSING, SHIFTED(loop) + UV_LOOP_CLOSING, UV_HANDLE_NEXT_CLOSING, 0);
}

phase_hook *const probe_phase_hooks[EVENT_CLOSING] = {
    [EVENT_TIMERS] = on_timers, [EVENT_IDLE] = on_idle,   [EVENT_PREPARE] = on_prepare,
    [EVENT_POLL] = on_poll,     [EVENT_CHECK] = on_check,
};

// Takes the place of uv_run's return instruction.
int probe_leave(int alive) {
  struct probe_thread *self = &probe_self;
  if (!self->run_frame || (u64)__builtin_dwarf_cfa() <= self->run_frame) return alive;
  self->run_frame = 0;
  self->left = true;
  struct ring *ring = probe_listening();
  if (ring && self->adopted_time) probe_mark(ring, EVENT_LEAVE, (u32)alive);
  return alive;
}
