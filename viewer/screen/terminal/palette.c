#include "viewer/screen/terminal/palette.h"

#include "viewer/screen/terminal/canvas.h"

enum { TERMINAL_DEFAULT = -1 };

// Of 256 colours these are the middle tones, which can be read on black and on white.
static const struct {
  short of_256, of_8;
} colours[COLOUR_COUNT] = {
    [COLOUR_PLAIN] = {TERMINAL_DEFAULT, TERMINAL_DEFAULT},
    [COLOUR_FAINT] = {244, TERMINAL_DEFAULT},
    [COLOUR_ACCENT] = {32, COLOR_CYAN},
    [COLOUR_STALL] = {196, COLOR_RED},
    [COLOUR_WARNING] = {172, COLOR_YELLOW},
    [COLOUR_GOOD] = {34, COLOR_GREEN},
    [COLOUR_WORK] = {99, COLOR_MAGENTA},
    [COLOUR_OTHER_WORK] = {135, COLOR_MAGENTA},
    [COLOUR_DEPTH] = {67, COLOR_CYAN},
    [COLOUR_PHASE(PHASE_TIMERS)] = {136, COLOR_YELLOW},
    [COLOUR_PHASE(PHASE_PENDING)] = {170, COLOR_MAGENTA},
    [COLOUR_PHASE(PHASE_IDLE)] = {101, COLOR_CYAN},
    [COLOUR_PHASE(PHASE_PREPARE)] = {37, COLOR_CYAN},
    [COLOUR_PHASE(PHASE_POLL)] = {33, COLOR_BLUE},
    [COLOUR_PHASE(PHASE_CHECK)] = {70, COLOR_GREEN},
    [COLOUR_PHASE(PHASE_CLOSING)] = {132, COLOR_MAGENTA},
    [COLOUR_PHASE(PHASE_UNKNOWN)] = {103, TERMINAL_DEFAULT},
    [COLOUR_PHASE(PHASE_WAIT)] = {244, TERMINAL_DEFAULT},
    [COLOUR_PHASE(PHASE_STARTUP)] = {66, TERMINAL_DEFAULT},
    [COLOUR_PHASE(PHASE_OUTSIDE)] = {66, TERMINAL_DEFAULT},
};

static bool coloured;

void palette_start(void) {
  const char *refused = g_getenv("NO_COLOR");
  coloured = !(refused && *refused) && has_colors() && start_color() == OK;
  if (!coloured) return;
  use_default_colors();
  for (int colour = 1; colour < COLOUR_COUNT; colour++)
    init_pair((short)colour, (short)(COLORS == 256 ? colours[colour].of_256 : colours[colour].of_8),
              TERMINAL_DEFAULT);
}

short palette_pair(int style) {
  return (short)(coloured ? style & STYLE_COLOUR : 0);
}

attr_t palette_attributes(int style) {
  attr_t attributes = A_NORMAL;
  if (style & STYLE_BOLD) attributes |= A_BOLD;
  if (style & STYLE_REVERSE) attributes |= A_REVERSE;
  if (style & STYLE_UNDERLINE) attributes |= A_UNDERLINE;
  return attributes;
}
