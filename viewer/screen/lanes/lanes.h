// The lanes of one loop and its pool over a grid of time: each a label, a plot and a figure. They borrow from
// the trace, so they are made anew for each frame.
#pragma once

#include "trace/reader.h"
#include "viewer/screen/terminal/canvas.h"

// The columns left and right of the plots.
enum { LANE_LABEL_WIDTH = 12, LANE_FIGURE_WIDTH = 8, NO_CURSOR = -1 };

enum lane_kind {
  LANE_STALLS,
  LANE_TRACING,  // the stretches that were sampled, watched or lost
  LANE_LAG,
  LANE_BUSY,
  LANE_PHASE,  // index: enum phase
  LANE_TICKS,
  LANE_DEPTH,   // index: enum depth
  LANE_WORKER,  // index: its number
  LANE_POOL,    // index: DEPTH_WORK_QUEUED, DEPTH_WORK_RUNNING or DEPTH_WORK_FINISHED
  LANE_SPAN,    // the program's own; index: its place in `names`
  LANE_COUNTER,
  LANE_VITAL,  // index: enum vital
  LANE_KINDS,
};

struct lane {
  enum lane_kind kind;
  int index;
};

// How well a column was seen, from best to worst.
enum sight { SIGHT_FULL, SIGHT_SAMPLED, SIGHT_WATCHED, SIGHT_LOST };

struct lanes {
  struct trace *trace;
  const struct loop_status *loop;
  const struct pool_status *pool;  // or NULL
  struct grid grid;
  int cursor;    // the column whose figures are shown, or NO_CURSOR for the peaks and means of the whole grid
  GArray *list;  // struct lane, from top to bottom
  // One of each for every column.
  struct loop_column *columns;
  struct pool_column *pool_columns;
  struct vitals *vitals;
  bool *stalled;
  enum sight *sight;
  GArray *ticks;  // empty unless they are few enough to be told apart
  struct vitals latest_vitals;
  GArray *stretches, *annotations;
  bool annotations_cut;  // there were too many to read them all
  GPtrArray *names;      // of the annotations
};

// NULL if there is no such loop.
struct lanes *lanes_new(struct trace *trace, int64_t loop, struct grid grid, int64_t cursor_ns);
void lanes_free(struct lanes *lanes);

// The part of an area that its plots take.
struct rect lanes_plot(struct rect area);
void lanes_draw(const struct lanes *lanes, struct lane lane, bool selected, struct canvas *canvas,
                struct rect area);
// One row of times: on the clock, or from the start of the recording.
void lanes_draw_ruler(const struct lanes *lanes, bool clock, struct canvas *canvas, struct rect area);
// One row that follows a request from being queued to being called back.
void lanes_draw_way(const struct lanes *lanes, const struct work *work, struct canvas *canvas,
                    struct rect area);

// The digits of a second that tell columns of this width apart.
int lanes_decimals(int64_t width_ns);
