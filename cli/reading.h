// What the commands that read a trace and print it share: --from and --to, progress, and the final checks.
#pragma once

#include "trace/reader.h"

// Declare with g_auto(scoped_reading), zeroed.
typedef struct reading {
  char *from, *to;  // as typed
  struct trace *trace;
  struct range range;
  int64_t blocks, blocks_read, next_progress_us;
  bool progress_shown;
} scoped_reading;

#define READING_OPTIONS(reading)                                                                           \
  {"from", 0, 0, G_OPTION_ARG_FILENAME, &(reading).from, "Begin at 30s, -5m (before the end) or 15:04:05", \
   "TIME"},                                                                                                \
  {                                                                                                        \
    "to", 0, 0, G_OPTION_ARG_FILENAME, &(reading).to, "End at this time", "TIME"                           \
  }

bool reading_open(struct reading *reading, const char *path, GError **error);
// False if standard output could not be written, or the trace turned out to be damaged.
bool reading_finish(struct reading *reading, GError **error);
bool reading_check_sound(const struct trace *trace, GError **error);
void reading_clear(struct reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_reading, reading_clear)
