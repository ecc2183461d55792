// Turns looks at one loop's counters into the events that a probe would have sent. It reads no clock and no
// process.
//
// Between two looks the counters give the idle time and the number of ticks exactly, but not their order. A
// span that is under way at a look is placed as well as they allow, and those that began and ended between
// two looks share the rest of the busy time equally.
#pragma once

#include "trace/event.h"
#include "trace/model.h"

// Times are on the recording's clock.
struct look {
  int64_t time_ns;
  uint64_t iterations, events;
  int64_t idle_ns;  // in the waits that have ended, since the loop was made
  bool waiting;
  int64_t wait_start_ns;  // if it is waiting, as is the next
  int timeout_ms;
  int64_t clock_ns;  // libuv's, in whole milliseconds: no wait has ended since that one
  uint32_t watched, timers, handles, requests;
};

struct watcher {
  // Set by the owner.
  void *owner;
  void (*emit)(void *owner, const struct event *event, int64_t ns);
  int64_t stall_ns;
  bool counts_iterations;

  struct look last;
  int64_t span_start_ns;  // unless it is waiting
  int64_t usual_span_ns;
  uint64_t events_told;
};

// Takes the first look, and emits nothing. A loop that is busy has been so since `span_start_ns`.
void watcher_begin(struct watcher *watcher, const struct look *look, int64_t span_start_ns);
// Emits a wait at the first look, and its end unless the loop is in it, for a fold that had yet to hear of
// it.
void watcher_catch_up(struct watcher *watcher);
// Emits what has happened since the last look. False, with nothing emitted, if so much busy time has gone by
// unseen that it may or may not hold a stall.
bool watcher_step(struct watcher *watcher, const struct look *look);
// How soon to look again: sooner than `usual_ns` during a long span, so that its end is well placed.
int64_t watcher_period_ns(const struct watcher *watcher, int64_t usual_ns);
