// A table that scrolls, sorts and searches. Its selection follows a row's id while the rows are replaced.
#pragma once

#include "viewer/screen/terminal/terminal.h"

enum motion {
  MOTION_UP = 1,
  MOTION_DOWN,
  MOTION_PAGE_UP,
  MOTION_PAGE_DOWN,
  MOTION_FIRST,
  MOTION_LAST,
  MOTION_COUNT
};

// A list of these ends with {0}.
struct table_column {
  const char *title;
  bool numeric;    // aligned right, and sorted by its number, largest first
  int from_width;  // hidden in a table narrower than this
};

enum { TABLE_UNSORTED = -1 };

struct table;

// Borrows the columns.
struct table *table_new(const struct table_column *columns, int sort_column);
void table_free(struct table *table);

void table_clear(struct table *table);
// Begins a row, whose cells are then added from left to right. The id is not 0. Texts are copied.
void table_add_row(struct table *table, int64_t id, int style);
void table_add_text(struct table *table, const char *text);
void table_add_number(struct table *table, double number, const char *text);

size_t table_row_count(const struct table *table);
// The selected row's id, or 0 in an empty table.
int64_t table_selected(struct table *table);
void table_select(struct table *table, int64_t id);
void table_move(struct table *table, enum motion motion);
// Sorts by the next column in view, to the left (-1) or right (1). 0 reverses the order.
void table_sort(struct table *table, int step);
// Selects the next row, backwards (-1) or forwards (1), that holds the text in any case. False if none does.
bool table_search(struct table *table, const char *text, int step);
// Selects, scrolls or sorts. True when the row that was already selected is clicked.
bool table_mouse(struct table *table, struct mouse mouse);

// Of two tables on a screen, the one that does not take the keys marks its selection less strongly.
void table_set_focus(struct table *table, bool focused);
bool table_contains(const struct table *table, struct mouse mouse);
// The id of the row that was last drawn on a line of the screen, or 0.
int64_t table_row_at(const struct table *table, int y);

void table_draw(struct table *table, struct canvas *canvas, struct rect area);

// Where a motion leads from `index`, among `count` rows of which `page` are in view.
int motion_apply(enum motion motion, int index, int count, int page);
// The first row to show, as near to `top` as keeps `index` in view.
int motion_scroll(int top, int index, int count, int page);
