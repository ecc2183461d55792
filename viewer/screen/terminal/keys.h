// One table of bindings gives a screen its keys, its hints and its help. A key is a byte of input or one of
// ncurses' KEY_ codes.
#pragma once

// Its macros would take names such as move and erase from whoever includes this.
#define NCURSES_NOMACROS
#include <curses.h>

#include "viewer/screen/terminal/canvas.h"

#define KEY_CONTROL(letter) ((letter)&0x1f)
#define KEY_ESCAPE 0x1b
#define KEYS_EVERYWHERE (~0U)

// A table of these ends with {0}.
struct binding {
  int action;  // above 0
  int keys[5];
  // A word for the hint line, or NULL. Neighbours with the same word share one hint. Earlier hints give way
  // to the last two when the line is short.
  const char *hint;
  const char *help;  // a line for the help, or NULL; neighbours share it likewise
  unsigned where;    // bits of the caller's choosing, for the places in which it applies; 0 for all
};

// The action of the first binding that has this key and applies here, or 0.
int keys_action(const struct binding *bindings, unsigned here, int key);
void keys_draw_hints(const struct binding *bindings, unsigned here, struct pen pen);
// A box in the middle of the canvas, from row `scroll` of the help. Returns the furthest useful scroll.
int keys_draw_help(const struct binding *bindings, unsigned here, struct canvas *canvas, int scroll);
