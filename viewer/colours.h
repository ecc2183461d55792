// The colour of each phase, the same on a screen and on a page.
#pragma once

#include "trace/model.h"

struct phase_colour {
  short of_256;  // in a terminal's palette of 256
  short of_8;    // in ANSI's order, as curses has them; -1 for the terminal's own
  const char *css;
};

struct phase_colour phase_colour(enum phase phase);
