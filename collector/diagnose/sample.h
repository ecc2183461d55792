// One observation of a thread, resolved into names. It is reference-counted, and owns all that it points to.
#pragma once

#include "collector/sample/syscall.h"

struct sample {
  int64_t time_ns;
  int64_t weight_ns;  // the sampling period
  enum thread_state state;
  enum phase phase;
  struct call call;
  bool in_regex;
  const char *pattern;
  // Hashes of the frames that dispatch, 0 if unknown. The first stays the same while one callback runs, the
  // second also through the nextTick and promise callbacks that follow it.
  uint64_t dispatch, outer_dispatch;
  uint64_t key;  // equal for samples that differ only in time and dispatch
  GStringChunk *strings;
  size_t frame_count;
  struct frame frames[];  // innermost first
};

struct sample *sample_new(struct program *program, pid_t tid, const struct observation *observation,
                          struct peer_cache *peers);
struct sample *sample_ref(struct sample *sample);
void sample_unref(void *sample);

// Whether text holds one of the parts of "one|two". NULL holds none.
bool holds_any(const char *text, const char *parts);
