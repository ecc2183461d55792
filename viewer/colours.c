#include "viewer/colours.h"

enum { PLAIN = -1, GREEN = 2, YELLOW, BLUE, MAGENTA, CYAN };

// Middle tones, which can be read on black and on white. Each CSS colour is xterm's for that number.
struct phase_colour phase_colour(enum phase phase) {
  static const struct phase_colour colours[PHASE_STATES] = {
      [PHASE_TIMERS] = {136, YELLOW, "#af8700"},   [PHASE_PENDING] = {170, MAGENTA, "#d75fd7"},
      [PHASE_IDLE] = {101, CYAN, "#87875f"},       [PHASE_PREPARE] = {37, CYAN, "#00afaf"},
      [PHASE_POLL] = {33, BLUE, "#0087ff"},        [PHASE_CHECK] = {70, GREEN, "#5faf00"},
      [PHASE_CLOSING] = {132, MAGENTA, "#af5f87"}, [PHASE_UNKNOWN] = {103, PLAIN, "#8787af"},
      [PHASE_WAIT] = {244, PLAIN, "#808080"},      [PHASE_STARTUP] = {66, PLAIN, "#5f8787"},
      [PHASE_OUTSIDE] = {66, PLAIN, "#5f8787"}};
  return colours[(unsigned)phase < PHASE_STATES ? phase : PHASE_UNKNOWN];
}
