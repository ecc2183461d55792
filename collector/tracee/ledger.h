// The trace, as all the tracees of a recording share it.
#pragma once

#include "trace/writer.h"

struct episode_news {
  int64_t episode;
  bool ended;
};

// The recorder owns it, and commits it.
struct ledger {
  struct trace_writer *writer;
  struct recording recording;
  GArray *news;          // of struct episode_news, to be told once they are committed
  size_t loop_count;     // in the trace
  size_t process_count;  // being traced now
};
