// What the kinds of lane share: bars and blocks on a grid of time.
#pragma once

#include "viewer/screen/lanes/lanes.h"
#include "viewer/screen/window.h"
#include "viewer/text.h"

struct plot {
  const struct lanes *lanes;
  struct canvas *canvas;
  struct rect area;  // one cell wide for each column of the grid
};

// Columns from `first` to before `end`.
struct columns {
  int first, end;
};

// The columns that a range touches, and those that it mostly covers.
struct columns plot_touched(struct grid grid, struct range range);
struct columns plot_covered(struct grid grid, struct range range);
// As much of a column as has been recorded.
int64_t plot_column_ns(const struct plot *plot, int column);

void plot_bar(const struct plot *plot, int column, double share, int style);
void plot_glyph(const struct plot *plot, struct columns columns, int style, const char *glyph);
// A solid block with its name and, if that fits too, its length. Either may be NULL.
void plot_block(const struct plot *plot, struct columns columns, int style, const char *name,
                const char *length);
// A row of one glyph with a label in it.
void plot_band(const struct plot *plot, struct columns columns, int style, const char *glyph,
               const char *label);
// Marks the columns in which nothing is known, so that they do not pass for idle time.
void plot_gaps(const struct plot *plot, bool when_sampled);
// Bars of values, which may be UNMEASURED, scaled to the greatest or to `least_scale`. Red in a stall if
// `show_stalls`. Returns the value at the cursor, or else the greatest.
int64_t plot_values(const struct plot *plot, const int64_t *values, int64_t least_scale, int style,
                    bool show_stalls);

// The kinds of lane. Each draws its plot and returns its figure.
typedef struct figure plot_function(const struct plot *plot, int index);
plot_function plot_stalls, plot_tracing;                                // episode_lanes.c
plot_function plot_lag, plot_busy, plot_phase, plot_ticks, plot_depth;  // loop_lanes.c
plot_function plot_worker, plot_pool;                                   // pool_lanes.c
plot_function plot_span, plot_counter;                                  // annotation_lanes.c
plot_function plot_vital;                                               // vital_lanes.c
const char *vital_lane_label(enum vital vital);                         // NULL for a limit, which has no lane
