#include "viewer/screen/terminal/table.h"

#include <string.h>

enum { GAP = 2, NARROWEST = 4 };

struct table_cell {
  const char *text;
  double number;
};

struct row {
  int64_t id;
  int style;
  guint first_cell;
};

struct table {
  const struct table_column *columns;
  int column_count;
  int *natural, *widths;  // of each column: its widest cell, and as last drawn (0 when hidden)
  GArray *rows, *cells;
  GStringChunk *texts;
  int sort_column;
  bool reversed, settled, unfocused;
  int64_t selected_id;  // 0 until the user chooses, so that the first row stays selected
  int selected, top;
  struct rect area;
};

int motion_apply(enum motion motion, int index, int count, int page) {
  page = MAX(page, 1);
  const int steps[MOTION_COUNT] = {
      [MOTION_UP] = -1,          [MOTION_DOWN] = 1,       [MOTION_PAGE_UP] = -page,
      [MOTION_PAGE_DOWN] = page, [MOTION_FIRST] = -count, [MOTION_LAST] = count,
  };
  return CLAMP(index + steps[motion], 0, MAX(count - 1, 0));
}

int motion_scroll(int top, int index, int count, int page) {
  page = MAX(page, 1);
  top = CLAMP(top, index - page + 1, index);
  return CLAMP(top, 0, MAX(count - page, 0));
}

struct table *table_new(const struct table_column *columns, int sort_column) {
  struct table *table = g_new0(struct table, 1);
  table->columns = columns;
  while (columns[table->column_count].title) table->column_count++;
  table->natural = g_new0(int, (size_t)table->column_count);
  table->widths = g_new0(int, (size_t)table->column_count);
  table->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
  table->cells = g_array_new(FALSE, FALSE, sizeof(struct table_cell));
  table->texts = g_string_chunk_new(4096);
  table->sort_column = sort_column;
  return table;
}

void table_free(struct table *table) {
  if (!table) return;
  g_free(table->natural);
  g_free(table->widths);
  g_array_unref(table->rows);
  g_array_unref(table->cells);
  g_string_chunk_free(table->texts);
  g_free(table);
}

// The columns keep their widths, so that they do not jitter while figures change.
void table_clear(struct table *table) {
  g_array_set_size(table->rows, 0);
  g_array_set_size(table->cells, 0);
  g_string_chunk_clear(table->texts);
  table->settled = false;
}

void table_add_row(struct table *table, int64_t id, int style) {
  struct row row = {id, style, table->cells->len};
  g_array_append_val(table->rows, row);
  table->settled = false;
}

void table_add_number(struct table *table, double number, const char *text) {
  int *natural = &table->natural[table->cells->len % (guint)table->column_count];
  int width = canvas_text_width(text);
  *natural = MAX(*natural, width);
  struct table_cell cell = {g_string_chunk_insert(table->texts, text ? text : ""), number};
  g_array_append_val(table->cells, cell);
}

void table_add_text(struct table *table, const char *text) {
  table_add_number(table, 0, text);
}

size_t table_row_count(const struct table *table) {
  return table->rows->len;
}

static const struct row *row_at(const struct table *table, int index) {
  return &g_array_index(table->rows, struct row, index);
}

static const struct table_cell *cell_of(const struct table *table, const struct row *row, int column) {
  return &g_array_index(table->cells, struct table_cell, row->first_cell + (guint)column);
}

static int compare_rows(const void *left, const void *right, void *data) {
  const struct table *table = data;
  const struct table_cell *a = cell_of(table, left, table->sort_column);
  const struct table_cell *b = cell_of(table, right, table->sort_column);
  int order = (a->number < b->number) - (a->number > b->number);
  if (!order && !table->columns[table->sort_column].numeric) order = g_ascii_strcasecmp(a->text, b->text);
  return table->reversed ? -order : order;
}

// Sorts the rows and finds the selection among them.
static void settle(struct table *table) {
  if (table->settled) return;
  table->settled = true;
  if (table->sort_column != TABLE_UNSORTED) g_array_sort_with_data(table->rows, compare_rows, table);
  int count = (int)table->rows->len;
  table->selected = CLAMP(table->selected, 0, MAX(count - 1, 0));
  for (int i = 0; i < count; i++)
    if (row_at(table, i)->id == table->selected_id) table->selected = i;
}

int64_t table_selected(struct table *table) {
  settle(table);
  return table->rows->len ? row_at(table, table->selected)->id : 0;
}

void table_select(struct table *table, int64_t id) {
  table->selected_id = id;
  table->selected = 0;
  table->settled = false;
}

static void select_index(struct table *table, int index) {
  table->selected = index;
  table->selected_id = table_selected(table);
}

void table_move(struct table *table, enum motion motion) {
  settle(table);
  select_index(table, motion_apply(motion, table->selected, (int)table->rows->len, table->area.height - 1));
}

static bool column_shown(const struct table *table, int column) {
  return table->columns[column].from_width <= table->area.width;
}

static void sort_by(struct table *table, int column) {
  if (table->sort_column == TABLE_UNSORTED) return;
  table->reversed = column == table->sort_column && !table->reversed;
  table->sort_column = column;
  table_select(table, 0);
}

void table_sort(struct table *table, int step) {
  int column = table->sort_column;
  for (int tries = 0; step && tries < table->column_count; tries++) {
    column = (column + step + table->column_count) % table->column_count;
    if (column_shown(table, column)) break;
  }
  sort_by(table, column);
}

bool table_search(struct table *table, const char *text, int step) {
  settle(table);
  int count = (int)table->rows->len;
  for (int i = 1; i <= count; i++) {
    int index = (table->selected + count + i * step) % count;
    for (int column = 0; column < table->column_count; column++)
      if (strcasestr(cell_of(table, row_at(table, index), column)->text, text)) {
        select_index(table, index);
        return true;
      }
  }
  return false;
}

static void click_header(struct table *table, int x) {
  for (int column = 0, end = table->area.x; column < table->column_count; column++) {
    if (table->widths[column]) end += table->widths[column] + GAP;
    if (x >= end) continue;
    sort_by(table, column);
    return;
  }
}

void table_set_focus(struct table *table, bool focused) {
  table->unfocused = !focused;
}

bool table_contains(const struct table *table, struct mouse mouse) {
  return rect_contains(table->area, mouse.x, mouse.y);
}

int64_t table_row_at(const struct table *table, int y) {
  int index = table->top + y - table->area.y - 1;
  return index >= table->top && index < (int)table->rows->len ? row_at(table, index)->id : 0;
}

bool table_mouse(struct table *table, struct mouse mouse) {
  if (!table_contains(table, mouse)) return false;
  settle(table);
  int index = table->top + mouse.y - table->area.y - 1;
  if (mouse.kind != MOUSE_CLICK) {
    table_move(table, mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP : MOTION_DOWN);
  } else if (mouse.y == table->area.y) {
    click_header(table, mouse.x);
  } else if (index < (int)table->rows->len) {
    if (index == table->selected) return true;
    select_index(table, index);
  }
  return false;
}

// Gives each column its natural width, then narrows the widest texts until all fit.
static void lay_out(struct table *table) {
  int room = table->area.width;
  for (int column = 0; column < table->column_count; column++) {
    int width = canvas_text_width(table->columns[column].title) + (column == table->sort_column);
    width = MIN(MAX(width, table->natural[column]), table->area.width);
    table->widths[column] = column_shown(table, column) ? width : 0;
    if (table->widths[column]) room -= width + GAP;
  }
  for (; room < 0; room++) {
    int *widest = NULL;
    for (int column = 0; column < table->column_count; column++)
      if (!table->columns[column].numeric && table->widths[column] > (widest ? *widest : NARROWEST))
        widest = &table->widths[column];
    if (!widest) return;
    --*widest;
  }
}

static void draw_cell(const struct table *table, struct pen *pen, int column, int style, const char *text) {
  int width = table->widths[column];
  if (!width) return;
  pen_field(pen, style, table->columns[column].numeric ? -width : width, text);
  pen->x += GAP;
}

static void draw_header(const struct table *table, struct pen pen) {
  pen.x++;
  for (int column = 0; column < table->column_count; column++) {
    bool sorted = column == table->sort_column;
    const char *arrow = table->columns[column].numeric != table->reversed ? "▼" : "▲";
    g_autofree char *title = g_strconcat(table->columns[column].title, sorted ? arrow : "", NULL);
    draw_cell(table, &pen, column, (sorted ? COLOUR_ACCENT : COLOUR_FAINT) | STYLE_BOLD, title);
  }
}

void table_draw(struct table *table, struct canvas *canvas, struct rect area) {
  table->area = area;
  settle(table);
  lay_out(table);
  draw_header(table, canvas_pen(canvas, area, 0));
  int count = (int)table->rows->len, page = area.height - 1;
  table->top = motion_scroll(table->top, table->selected, count, page);
  for (int index = table->top; index < MIN(count, table->top + page); index++) {
    const struct row *row = row_at(table, index);
    struct pen pen = canvas_pen(canvas, area, index - table->top + 1);
    bool selected = index == table->selected;
    int style = row->style | (!selected ? 0 : table->unfocused ? STYLE_BOLD : STYLE_REVERSE);
    canvas_fill(canvas, (struct rect){pen.x, pen.y, area.width, 1}, style, " ");
    pen_text(&pen, style, selected ? "▸" : " ");
    for (int column = 0; column < table->column_count; column++)
      draw_cell(table, &pen, column, style, cell_of(table, row, column)->text);
  }
}
