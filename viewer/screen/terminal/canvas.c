#include "viewer/screen/terminal/canvas.h"

#include <math.h>
#include <wchar.h>

enum { REPLACEMENT = 0xfffd };

static const struct {
  const wchar_t *glyphs;
  const char *ascii;
} fallbacks[] = {
    {L"▁▂▃▄▅▆▇█", "_,-:=*##"},
    {L"─━═│┃▏┊┄╌", "-==|||:.."},
    {L"┌┐└┘╭╮╰╯├┤┬┴┼╷", "++++++++++++++"},
    {L"←→↑↓◀▶▲▼▸▾", "<>^v<>^v>v"},
    {L"●○■□◆·•…░▒╳×µ✓", "*o#o*.*~~%Xxu+"},
};

static gunichar to_ascii(gunichar character) {
  for (size_t i = 0; i < G_N_ELEMENTS(fallbacks); i++) {
    const wchar_t *found = wcschr(fallbacks[i].glyphs, (wchar_t)character);
    if (found) return (gunichar)fallbacks[i].ascii[found - fallbacks[i].glyphs];
  }
  return '?';
}

// Takes the next character of *text, as it will be shown.
static gunichar take(const char **text) {
  gunichar character = (unsigned char)**text;
  if (character >= ' ' && character < 0x7f) return (gunichar) * (*text)++;
  character = g_utf8_get_char_validated(*text, -1);
  bool valid = g_unichar_validate(character);
  *text = valid ? g_utf8_next_char(*text) : *text + 1;
  if (character == '\t') return ' ';
  // g_unichar_isprint refuses controls, and the format characters that reorder text.
  if (!valid || !g_unichar_isprint(character)) character = REPLACEMENT;
  if (!g_get_charset(NULL)) return to_ascii(character);
  return wcwidth((wchar_t)character) < 0 ? REPLACEMENT : character;
}

static int character_width(gunichar character) {
  return character < 0x7f ? 1 : wcwidth((wchar_t)character);
}

int canvas_text_width(const char *text) {
  int width = 0;
  while (text && *text) width += character_width(take(&text));
  return width;
}

const char *canvas_text_skip(const char *text, int columns) {
  while (*text && columns > 0) columns -= character_width(take(&text));
  return text;
}

struct canvas *canvas_new(int width, int height) {
  struct canvas *canvas = g_new(struct canvas, 1);
  *canvas = (struct canvas){MAX(width, 1), MAX(height, 1), NULL};
  size_t count = (size_t)canvas->width * (size_t)canvas->height;
  canvas->cells = g_new(struct cell, count);
  for (size_t i = 0; i < count; i++) canvas->cells[i] = (struct cell){.character = ' '};
  return canvas;
}

void canvas_free(struct canvas *canvas) {
  if (canvas) g_free(canvas->cells);
  g_free(canvas);
}

struct rect canvas_bounds(const struct canvas *canvas) {
  return (struct rect){0, 0, canvas->width, canvas->height};
}

bool rect_contains(struct rect area, int x, int y) {
  return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

static struct cell *cell_at(const struct canvas *canvas, int x, int y) {
  return canvas && rect_contains(canvas_bounds(canvas), x, y) ? &canvas->cells[y * canvas->width + x] : NULL;
}

// Blanks a cell, and the other half of any wide character in it.
static void vacate(struct canvas *canvas, int x, int y) {
  struct cell *cell = cell_at(canvas, x, y), *next = cell_at(canvas, x + 1, y);
  if (!cell->character && x > 0) cell[-1].character = ' ';
  if (next && !next->character) next->character = ' ';
  cell->character = ' ';
}

static void put(struct canvas *canvas, int x, int y, int style, gunichar character) {
  int width = character_width(character);
  if (width == 0) {
    struct cell *base = cell_at(canvas, x - 1, y);
    if (base) (base->character ? base : base - 1)->mark = character;
    return;
  }
  struct cell *cell = cell_at(canvas, x, y);
  if (!cell || !cell_at(canvas, x + width - 1, y)) return;
  for (int i = 0; i < width; i++) vacate(canvas, x + i, y);
  for (int i = 0; i < width; i++) cell[i] = (struct cell){i ? 0 : character, 0, style};
}

char *canvas_to_text(const struct canvas *canvas) {
  GString *text = g_string_new(NULL);
  for (int y = 0; y < canvas->height; y++) {
    for (int x = 0; x < canvas->width; x++) {
      const struct cell *cell = cell_at(canvas, x, y);
      if (cell->character) g_string_append_unichar(text, cell->character);
      if (cell->mark) g_string_append_unichar(text, cell->mark);
    }
    while (text->len && text->str[text->len - 1] == ' ') g_string_truncate(text, text->len - 1);
    g_string_append_c(text, '\n');
  }
  return g_string_free(text, FALSE);
}

void canvas_fill(struct canvas *canvas, struct rect area, int style, const char *glyph) {
  gunichar character = take(&glyph);
  for (int y = area.y; y < area.y + area.height; y++)
    for (int x = area.x; x < area.x + area.width; x++) put(canvas, x, y, style, character);
}

void canvas_emphasise(struct canvas *canvas, struct rect area, int flags) {
  for (int y = area.y; y < area.y + area.height; y++)
    for (int x = area.x; x < area.x + area.width; x++) {
      struct cell *cell = cell_at(canvas, x, y);
      if (cell) cell->style |= flags;
    }
}

// The end of the first line of `text` when it is wrapped to `width`.
static const char *line_end(const char *text, int width) {
  const char *at = text, *space = NULL;
  for (int used = 0; *at && *at != '\n';) {
    const char *before = at;
    if (*at == ' ') space = at;
    used += character_width(take(&at));
    if (used > width && before > text) return space > text ? space : before;
  }
  return at;
}

int canvas_paragraph(struct canvas *canvas, struct rect area, int style, const char *text) {
  int rows = 0;
  for (; text && *text; rows++) {
    const char *end = line_end(text, area.width);
    // The last row takes all that is left, so that it ends in an ellipsis.
    size_t length = rows == area.height - 1 ? strcspn(text, "\n") : (size_t)(end - text);
    struct pen pen = canvas_pen(canvas, area, rows);
    if (canvas && pen_room(&pen)) pen_format(&pen, style, "%.*s", (int)length, text);
    text = *end == ' ' || *end == '\n' ? end + 1 : end;
  }
  return rows;
}

void canvas_rule(struct canvas *canvas, struct rect area, int row, int title_style, const char *title) {
  struct pen pen = canvas_pen(canvas, area, row);
  canvas_fill(canvas, (struct rect){pen.x, pen.y, pen_room(&pen), 1}, COLOUR_FAINT, "─");
  pen.x++;
  if (title) pen_format(&pen, title_style, " %s ", title);
}

struct rect canvas_box(struct canvas *canvas, struct rect area, const char *title) {
  int right = area.x + area.width - 1, bottom = area.y + area.height - 1;
  canvas_fill(canvas, area, COLOUR_FAINT, "│");
  canvas_fill(canvas, (struct rect){area.x + 1, area.y, area.width - 2, area.height}, COLOUR_PLAIN, " ");
  canvas_rule(canvas, area, 0, STYLE_BOLD, title);
  canvas_rule(canvas, area, area.height - 1, COLOUR_PLAIN, NULL);
  canvas_fill(canvas, (struct rect){area.x, area.y, 1, 1}, COLOUR_FAINT, "┌");
  canvas_fill(canvas, (struct rect){right, area.y, 1, 1}, COLOUR_FAINT, "┐");
  canvas_fill(canvas, (struct rect){area.x, bottom, 1, 1}, COLOUR_FAINT, "└");
  canvas_fill(canvas, (struct rect){right, bottom, 1, 1}, COLOUR_FAINT, "┘");
  return (struct rect){area.x + 2, area.y + 1, area.width - 4, area.height - 2};
}

struct pen canvas_pen(struct canvas *canvas, struct rect area, int row) {
  bool inside = row >= 0 && row < area.height;
  return (struct pen){canvas, area.x, area.y + row, area.x + (inside ? area.width : 0)};
}

int pen_room(const struct pen *pen) {
  return MAX(pen->end - pen->x, 0);
}

void pen_text(struct pen *pen, int style, const char *text) {
  if (!text || !pen_room(pen)) return;
  for (int start = pen->x; *text;) {
    gunichar character = take(&text);
    int width = character_width(character);
    if (pen->x + width > pen->end) {
      if (pen->x > start) canvas_fill(pen->canvas, (struct rect){pen->end - 1, pen->y, 1, 1}, style, "…");
      pen->x = pen->end;
      return;
    }
    if (width || pen->x > start) put(pen->canvas, pen->x, pen->y, style, character);
    pen->x += width;
  }
}

void pen_format(struct pen *pen, int style, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  pen_text(pen, style, text);
}

void pen_field(struct pen *pen, int style, int width, const char *text) {
  int room = MIN(ABS(width), pen_room(pen));
  struct pen field = {pen->canvas, pen->x, pen->y, pen->x + room};
  canvas_fill(pen->canvas, (struct rect){pen->x, pen->y, room, 1}, style, " ");
  int spare = width < 0 ? room - canvas_text_width(text) : 0;
  field.x += MAX(spare, 0);
  pen_text(&field, style, text);
  pen->x += room;
}

void pen_right(struct pen *pen, int style, const char *text) {
  int width = canvas_text_width(text);
  width = MIN(width, pen_room(pen));
  struct pen field = {pen->canvas, pen->end - width, pen->y, pen->end};
  pen_text(&field, style, text);
  pen->end -= width;
}

const char *canvas_bar(double share) {
  static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (!(share > 0)) return " ";
  long eighths = lround(fmin(share, 1) * 8);
  return bars[MAX(eighths, 1) - 1];
}
