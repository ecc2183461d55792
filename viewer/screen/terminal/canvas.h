// A grid of styled cells that screens draw on, and that is then shown on a terminal or printed as text.
// Drawing is clipped, and any bytes are safe to draw: what is not printable text becomes a replacement mark.
// Outside a UTF-8 locale, the lines, blocks and arrows in canvas.c's table become ASCII.
#pragma once

#include <glib.h>

#include "trace/model.h"

// A style is one colour, or'ed with any of the STYLE_ flags.
enum colour {
  COLOUR_PLAIN,
  COLOUR_FAINT,
  COLOUR_ACCENT,
  COLOUR_STALL,  // the only red
  COLOUR_WARNING,
  COLOUR_GOOD,
  COLOUR_WORK,
  COLOUR_OTHER_WORK,  // for every second row of work
  COLOUR_DEPTH,
  COLOUR_PHASES,  // the first of one for each enum phase
  COLOUR_COUNT = COLOUR_PHASES + PHASE_STATES,
};
enum { STYLE_COLOUR = 0xff, STYLE_BOLD = 0x100, STYLE_REVERSE = 0x200, STYLE_UNDERLINE = 0x400 };
#define COLOUR_PHASE(phase) (COLOUR_PHASES + (int)(phase))

struct cell {
  gunichar character;  // 0 in the right half of a wide character
  gunichar mark;       // a combining character, or 0
  int style;
};

struct canvas {
  int width, height;
  struct cell *cells;
};

struct rect {
  int x, y, width, height;
};

// A place to write at, which moves right as it writes, and stops at `end`.
struct pen {
  struct canvas *canvas;
  int x, y, end;
};

struct canvas *canvas_new(int width, int height);
void canvas_free(struct canvas *canvas);
struct rect canvas_bounds(const struct canvas *canvas);
// The lines without styles or trailing spaces. The caller frees it.
char *canvas_to_text(const struct canvas *canvas);

// Fills with one narrow character, given as UTF-8.
void canvas_fill(struct canvas *canvas, struct rect area, int style, const char *glyph);
// Adds STYLE_ flags to what is already drawn.
void canvas_emphasise(struct canvas *canvas, struct rect area, int flags);
// Wraps at spaces and newlines. Returns the number of rows that the whole text needs; canvas may be NULL.
int canvas_paragraph(struct canvas *canvas, struct rect area, int style, const char *text);
// A horizontal line across one row of `area`, with a title unless that is NULL.
void canvas_rule(struct canvas *canvas, struct rect area, int row, int title_style, const char *title);
// Clears `area` and draws a titled frame on its edge. Returns the inside, less a margin.
struct rect canvas_box(struct canvas *canvas, struct rect area, const char *title);

// A pen at the left of one row of `area`. Outside `area` it draws nothing.
struct pen canvas_pen(struct canvas *canvas, struct rect area, int row);
// Text that does not fit ends in an ellipsis. NULL draws nothing.
void pen_text(struct pen *pen, int style, const char *text);
void pen_format(struct pen *pen, int style, const char *format, ...) G_GNUC_PRINTF(3, 4);
// Text in exactly `width` columns: at their left, or at their right if `width` is negative.
void pen_field(struct pen *pen, int style, int width, const char *text);
// Text at the far end, which then moves left of it.
void pen_right(struct pen *pen, int style, const char *text);
int pen_room(const struct pen *pen);

int canvas_text_width(const char *text);
// What is left of the text after so many columns.
const char *canvas_text_skip(const char *text, int columns);
// A block whose height is `share` of a cell. Any share above 0 is visible.
const char *canvas_bar(double share);
bool rect_contains(struct rect area, int x, int y);
