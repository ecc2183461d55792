// A run at a glance: how busy its loop, its other threads' loops and its pool's workers were, column by
// column.
#pragma once

#include "classroom/playback/playback.h"

enum { TIMELINE_COLUMNS = 64 };

struct timeline_lane {
  char name[16];
  bool pool;
  double busy[TIMELINE_COLUMNS];       // a share of the column, or UNMEASURED where the thread did not exist
  bool begins[TIMELINE_COLUMNS];       // in a pool, whether long work begins there
  enum phase phase[TIMELINE_COLUMNS];  // in a loop, the one that took most of it
};

// From the first step to the end of the last callback, which leaves out the time that exiting takes.
int64_t timeline_length_ns(const struct playback *playback);
// Lanes that cover span_ns from the first step: struct timeline_lane. The caller frees the array.
GArray *timeline_lanes(const struct playback *playback, int64_t span_ns);
