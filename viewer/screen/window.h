// The stretch of time in view, and the cursor in it. Columns are a digit times a power of ten wide and
// start at multiples of that, so that their figures are exact and hold still while the view moves.
#pragma once

#include "trace/reader.h"

struct window {
  struct grid grid;
  int64_t cursor_ns;
  struct range extent;  // what there is to see; the cursor stays inside
};

// The next of 2, 5, 10, 20, 50...
int64_t round_step_above(int64_t number);

// The narrowest grid of `columns` that holds the range.
struct grid grid_around(struct range range, size_t columns);
struct range grid_range(struct grid grid);
struct range grid_column_range(struct grid grid, int column);
// The column of an instant: -1 left of the grid, and grid.count right of it.
int grid_column(struct grid grid, int64_t time_ns);

// For a new size of screen, or a trace that has grown.
void window_adjust(struct window *window, int columns, struct range extent);
// Puts the cursor on an instant, and centres it if it was out of view.
void window_go(struct window *window, int64_t time_ns);
// Moves the cursor, and the view only as far as it must.
void window_step(struct window *window, int columns);
// Moves the view and the cursor together.
void window_pan(struct window *window, int columns);
// One step in (1) or out (-1), keeping the cursor's column.
void window_zoom(struct window *window, int direction);
// Zooms to a range and centres it.
void window_show(struct window *window, struct range range);
// Puts the cursor and the right edge at the end.
void window_follow(struct window *window);
