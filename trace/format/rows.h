// What comes too fast for a row of SQL each, as rows of integers for blocks.
//
// Every number here is in released traces, and so can never change. None depends on an enumeration of
// model.h.
#pragma once

#include "trace/format/block.h"
#include "trace/model.h"

enum {
  // Its segments, in the order in which they happen.
  TICK_STARTUP = ROW_FIELDS,
  TICK_OUTSIDE,
  TICK_TIMERS_FIRST,
  TICK_PENDING,
  TICK_IDLE,
  TICK_PREPARE,
  TICK_POLL_SETUP,
  TICK_WAIT,
  TICK_UNPHASED,
  TICK_POLL,
  TICK_PENDING_AGAIN,
  TICK_CHECK,
  TICK_CLOSING,
  TICK_TIMERS_LAST,
  TICK_LAG,
  TICK_ITERATIONS,
  TICK_DEPTHS,
  TICK_COLUMNS = TICK_DEPTHS + 11,
};
int segment_column(enum segment segment);
int depth_column(enum depth depth);

enum {
  WORK_ID = ROW_FIELDS,
  WORK_LOOP,
  WORK_KIND,
  WORK_WORKER,
  WORK_FLAGS,
  WORK_WAIT,
  WORK_RUN,
  WORK_COLUMNS
};
enum {
  WORK_WAS_QUEUED = 1,
  WORK_WAS_STARTED = 2,
  WORK_WAS_FINISHED = 4,
  WORK_WAS_CALLED_BACK = 8,
  WORK_WAS_CANCELLED = 16,
  WORK_HAS_DETAIL = 32,  // the next of the strings that are stored beside the block
};

// A worker was busy with one kind of work for LOAD_BUSY of the row's span.
enum { LOAD_WORKER = ROW_FIELDS, LOAD_KIND, LOAD_BUSY, LOAD_COLUMNS };
// The most that a pool held during the row's span.
enum { POOL_QUEUED = ROW_FIELDS, POOL_RUNNING, POOL_FINISHED, POOL_COLUMNS };

// A sample's times are in units of SAMPLE_UNIT_NS, except for the span, since finer digits would only be
// noise that does not pack.
enum { SAMPLE_WEIGHT = ROW_FIELDS, SAMPLE_STACK, SAMPLE_REQUEST, SAMPLE_PHASE, SAMPLE_CAUSE, SAMPLE_COLUMNS };
#define SAMPLE_UNIT_NS (10 * NS_PER_US)

enum { VITALS_VALUES = ROW_FIELDS, VITALS_COLUMNS = VITALS_VALUES + 12 };

// A series is the rows of one kind that belong to one loop or pool. A pool's work and depths are each
// followed by POOL_SCALES coarser series. Sealing a full block merges its rows into the next series, so a
// series and the unsealed blocks of the finer ones together hold everything exactly once.
enum { POOL_SCALES = 6 };
enum series_id {
  SERIES_TICKS = 0,
  SERIES_WORK = 10,  // followed by loads
  SERIES_DEPTHS = 20,
  SERIES_PROFILE = 30,
  SERIES_VITALS = 40,
};

const struct layout *series_layout(int series);
int64_t series_scale_ns(int series);  // rows were merged within multiples of this; 0 if they were not

void tick_to_row(const struct tick *tick, int64_t *row);
void tick_from_row(const int64_t *row, struct tick *tick);
// Kind and detail are left to the caller.
void work_to_row(const struct work *work, int64_t *row);
void work_from_row(const int64_t *row, struct work *work);
bool load_from_work_row(const int64_t *work, int64_t *load);  // false if it did not run from start to finish
void sample_to_row(const struct profile_sample *sample, int64_t *row);
void sample_from_row(const int64_t *row, struct profile_sample *sample);
void vitals_to_row(const struct vitals *vitals, int64_t *row);
void vitals_from_row(const int64_t *row, struct vitals *vitals);
