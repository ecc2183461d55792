#include "viewer/screen/window.h"

// Together they keep every product below within 64 bits, whatever a trace claims.
#define WIDEST_NS (1000000 * NS_PER_S)
#define LATEST_NS (1000 * WIDEST_NS)
enum { MOST_COLUMNS = 2000, NARROWEST_NS = 10 };

// The greatest power of ten that is no greater.
static int64_t decade(int64_t number) {
  int64_t power = 1;
  while (power <= number / 10) power *= 10;
  return power;
}

int64_t round_step_above(int64_t number) {
  int64_t power = decade(number);
  return power * (number < 2 * power ? 2 : number < 5 * power ? 5 : 10);
}

static int64_t round_step_below(int64_t number) {
  int64_t power = decade(number - 1);
  return power * (number > 5 * power ? 5 : number > 2 * power ? 2 : 1);
}

static int64_t align(int64_t time_ns, int64_t width_ns) {
  return time_ns - time_ns % width_ns;
}

static struct range bounded(struct range range) {
  int64_t from_ns = CLAMP(range.from_ns, 0, LATEST_NS - 1);
  return (struct range){from_ns, CLAMP(range.to_ns, from_ns + 1, LATEST_NS)};
}

struct range grid_range(struct grid grid) {
  return (struct range){grid.from_ns, grid.from_ns + grid.width_ns * (int64_t)grid.count};
}

struct range grid_column_range(struct grid grid, int column) {
  int64_t from_ns = grid.from_ns + grid.width_ns * column;
  return (struct range){from_ns, from_ns + grid.width_ns};
}

int grid_column(struct grid grid, int64_t time_ns) {
  if (time_ns < grid.from_ns) return -1;
  return (int)MIN((time_ns - grid.from_ns) / grid.width_ns, (int64_t)grid.count);
}

struct grid grid_around(struct range range, size_t columns) {
  range = bounded(range);
  struct grid grid = {0, NARROWEST_NS, CLAMP(columns, 1, MOST_COLUMNS)};
  for (;; grid.width_ns += decade(grid.width_ns)) {
    grid.from_ns = align(range.from_ns, grid.width_ns);
    if (grid_range(grid).to_ns >= range.to_ns || grid.width_ns >= WIDEST_NS) return grid;
  }
}

// Puts the cursor in `column`, or as near as leaves no needless emptiness at either end.
static void place(struct window *window, int64_t column) {
  struct grid *grid = &window->grid;
  int64_t last = (int64_t)grid->count - 1;
  window->cursor_ns = CLAMP(window->cursor_ns, window->extent.from_ns, window->extent.to_ns - 1);
  int64_t wanted_ns = align(window->cursor_ns, grid->width_ns) - CLAMP(column, 0, last) * grid->width_ns;
  int64_t latest_ns = align(window->extent.to_ns - 1, grid->width_ns) - last * grid->width_ns;
  grid->from_ns = MAX(MIN(wanted_ns, latest_ns), align(window->extent.from_ns, grid->width_ns));
}

static int cursor_column(const struct window *window) {
  return grid_column(window->grid, window->cursor_ns);
}

void window_adjust(struct window *window, int columns, struct range extent) {
  size_t count = (size_t)CLAMP(columns, 1, MOST_COLUMNS);
  // What filled the old screen exactly fills the new one.
  if (count != window->grid.count &&
      window->grid.width_ns == grid_around(window->extent, window->grid.count).width_ns)
    window->grid = grid_around(extent, count);
  window->extent = bounded(extent);
  window->grid.count = count;
  window->grid.width_ns = MAX(window->grid.width_ns, NARROWEST_NS);
  place(window, cursor_column(window));
}

void window_go(struct window *window, int64_t time_ns) {
  window->cursor_ns = time_ns;
  int column = cursor_column(window), count = (int)window->grid.count;
  place(window, column >= 0 && column < count ? column : count / 2);
}

void window_step(struct window *window, int columns) {
  window->cursor_ns += columns * window->grid.width_ns;
  place(window, cursor_column(window));
}

void window_pan(struct window *window, int columns) {
  int column = cursor_column(window);
  window->cursor_ns += columns * window->grid.width_ns;
  place(window, column);
}

void window_zoom(struct window *window, int direction) {
  int column = cursor_column(window);
  int64_t width_ns = window->grid.width_ns;
  // A young recording still has room to grow into.
  struct range most = {window->extent.from_ns,
                       MAX(window->extent.to_ns, window->extent.from_ns + 60 * NS_PER_S)};
  if (direction > 0 && width_ns > NARROWEST_NS) window->grid.width_ns = round_step_below(width_ns);
  int64_t widest_ns = grid_around(most, window->grid.count).width_ns;
  if (direction < 0 && width_ns < widest_ns)
    window->grid.width_ns = MIN(round_step_above(width_ns), widest_ns);
  place(window, column);
}

void window_show(struct window *window, struct range range) {
  range = bounded(range);
  window->grid = grid_around(range, window->grid.count);
  window->cursor_ns = CLAMP(window->cursor_ns, range.from_ns, range.to_ns - 1);
  int spare = (int)window->grid.count - 1 - grid_column(window->grid, range.to_ns - 1);
  place(window, cursor_column(window) + spare / 2);
}

void window_follow(struct window *window) {
  window_go(window, window->extent.to_ns);
}
