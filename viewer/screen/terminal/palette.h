// How a canvas's styles look on this terminal.
#pragma once

#include <curses.h>

// Call it once ncurses has started.
void palette_start(void);
short palette_pair(int style);
attr_t palette_attributes(int style);
