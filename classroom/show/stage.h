// Draws one position in a run: the ring of phases, the source, the call stack, the output, the queues and the
// pool.
#pragma once

#include "classroom/playback/scene.h"
#include "viewer/screen/terminal/canvas.h"

struct stage {
  const struct playback *playback;
  struct position position;
  bool lines;                     // the call stack is shown
  const struct choices *choices;  // numbers them in their queues, unless NULL
  int scroll;                     // lines by which the source is moved from the callback
};

// Those whose labels can be read in full on a stage of that width.
struct choices stage_choices(const struct playback *playback, struct position position, int width);
// Returns `scroll`, less whatever went past an end of the source.
int stage_draw(const struct stage *stage, struct canvas *canvas, struct rect area);
