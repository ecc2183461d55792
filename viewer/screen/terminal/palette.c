#include "viewer/screen/terminal/palette.h"

#include "viewer/colours.h"
#include "viewer/screen/terminal/canvas.h"

enum { TERMINAL_DEFAULT = -1 };

// Of 256 colours these are the middle tones, which can be read on black and on white.
static const struct {
  short of_256, of_8;
} colours[COLOUR_PHASES] = {
    [COLOUR_PLAIN] = {TERMINAL_DEFAULT, TERMINAL_DEFAULT},
    [COLOUR_FAINT] = {244, TERMINAL_DEFAULT},
    [COLOUR_ACCENT] = {32, COLOR_CYAN},
    [COLOUR_STALL] = {196, COLOR_RED},
    [COLOUR_WARNING] = {172, COLOR_YELLOW},
    [COLOUR_GOOD] = {34, COLOR_GREEN},
    [COLOUR_WORK] = {99, COLOR_MAGENTA},
    [COLOUR_OTHER_WORK] = {135, COLOR_MAGENTA},
    [COLOUR_DEPTH] = {67, COLOR_CYAN},
};

static bool coloured;

static void define_colour(int colour, short of_256, short of_8) {
  init_pair((short)colour, (short)(COLORS == 256 ? of_256 : of_8), TERMINAL_DEFAULT);
}

void palette_start(void) {
  const char *refused = g_getenv("NO_COLOR");
  coloured = !(refused && *refused) && has_colors() && start_color() == OK;
  if (!coloured) return;
  use_default_colors();
  for (int colour = 1; colour < COLOUR_PHASES; colour++)
    define_colour(colour, colours[colour].of_256, colours[colour].of_8);
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    define_colour(COLOUR_PHASE(phase), phase_colour(phase).of_256, phase_colour(phase).of_8);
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
