// What every part of one recording shares.
#pragma once

#include "collector/proc/clock.h"
#include "trace/each.h"
#include "trace/writer.h"

struct episode_news {
  int64_t episode;
  bool ended;
};

struct context {
  struct trace_writer *writer;
  struct recording recording;
  struct clock clock;
  const char *const *source_map_folders;
  GArray *news;       // of struct episode_news, to be told once they are committed
  size_t loop_count;  // in the trace
  size_t live_threads, sampled_threads;
  bool thrifty;  // sampling has cost more than its share for a while
};
