// Sums of a loop's ticks over stretches of time, at scales from 100 us to 1000 s, each ten times the last.
// The ten parts of a stretch are stored only if it held many ticks. So where a scale has no row the ticks are
// few enough to read one by one, and a quiet loop needs hardly any rows.
#pragma once

#include "trace/format/database.h"

enum { SUMMARY_SCALES = 8, SUMMARY_PARTS = 10, SUMMARY_VALUES = 2 + PHASE_STATES + DEPTH_COUNT };

struct summary {
  int64_t ticks;
  int64_t state_ns[PHASE_STATES];
  int32_t depth[DEPTH_COUNT];
  int64_t max_lag_ns, max_lag_end_ns;
};

int64_t summary_scale_ns(int scale);
void depths_raise(int32_t *restrict most, const int32_t *restrict depths);

// As SUMMARY_VALUES columns: ticks, STATE_COLUMNS, DEPTH_COLUMNS, max_lag_ns.
void summary_to_values(const struct summary *summary, struct value *values);
void summary_from_query(const struct query *query, int first_column, struct summary *summary);

// Zeroed, with `store` and `context` set, is ready for use.
struct summariser {
  void (*store)(void *context, int64_t scale_ns, int64_t start_ns, const struct summary *summary);
  void *context;
  int64_t time_ns, part_end_ns;
  struct summary *part;  // the finest, which ends at part_end_ns
  struct summary_level {
    int64_t start_ns;
    unsigned used;  // a bit for each part
    struct summary parts[SUMMARY_PARTS];
  } levels[SUMMARY_SCALES];
};

void summariser_add(struct summariser *summariser, const struct tick *tick);
void summariser_finish(struct summariser *summariser);
