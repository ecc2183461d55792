#include "viewer/screen/picker.h"

#include "viewer/screen/terminal/keys.h"
#include "viewer/screen/terminal/table.h"
#include "viewer/screen/terminal/terminal.h"

enum { PICK = MOTION_COUNT, LEAVE };

static const struct binding bindings[] = {
    {MOTION_UP, {KEY_UP, 'k'}, .hint = "select"},
    {MOTION_DOWN, {KEY_DOWN, 'j'}, .hint = "select"},
    {MOTION_PAGE_UP, .keys = {KEY_PPAGE}},
    {MOTION_PAGE_DOWN, .keys = {KEY_NPAGE}},
    {MOTION_FIRST, .keys = {KEY_HOME}},
    {MOTION_LAST, .keys = {KEY_END}},
    {PICK, {KEY_ENTER}, .hint = "choose"},
    {LEAVE, {'q', KEY_ESCAPE}, .hint = "quit"},
    {0},
};

struct picker {
  const char *title;
  struct table *table;
  int choice;
};

static unsigned draw(void *data, struct canvas *canvas) {
  struct picker *picker = data;
  struct pen pen = canvas_pen(canvas, canvas_bounds(canvas), 0);
  pen_text(&pen, COLOUR_ACCENT | STYLE_BOLD, " loopscope  ");
  pen_text(&pen, STYLE_BOLD, picker->title);
  table_draw(picker->table, canvas, (struct rect){0, 2, canvas->width, canvas->height - 3});
  keys_draw_hints(bindings, KEYS_EVERYWHERE, canvas_pen(canvas, canvas_bounds(canvas), canvas->height - 1));
  return 0;
}

static bool pick(struct picker *picker) {
  picker->choice = (int)table_selected(picker->table) - 1;
  return false;
}

static bool on_key(void *data, int key) {
  struct picker *picker = data;
  int action = keys_action(bindings, KEYS_EVERYWHERE, key);
  if (action == PICK) return pick(picker);
  if (action > 0 && action < MOTION_COUNT) table_move(picker->table, action);
  return action != LEAVE;
}

static bool on_mouse(void *data, struct mouse mouse) {
  struct picker *picker = data;
  return table_mouse(picker->table, mouse) ? pick(picker) : true;
}

bool picker_run(const struct picker_options *options, int *choice, GError **error) {
  size_t count = g_strv_length((char **)options->header);
  g_autofree struct table_column *columns = g_new0(struct table_column, count + 1);
  for (size_t i = 0; i < count; i++) columns[i].title = options->header[i];
  struct picker picker = {options->title, table_new(columns, TABLE_UNSORTED), -1};
  for (guint row = 0; row < options->rows->len; row++) {
    char **cells = options->rows->pdata[row];
    table_add_row(picker.table, row + 1, COLOUR_PLAIN);
    for (size_t i = 0; i < count; i++) table_add_text(picker.table, cells[i]);
  }
  bool ran = terminal_run(&(struct terminal_client){&picker, draw, on_key, on_mouse}, error);
  table_free(picker.table);
  *choice = picker.choice;
  return ran;
}
