// Draws one step: the ring of phases, the source, the output so far, the queues and the pool.
#pragma once

#include "classroom/playback.h"
#include "viewer/screen/terminal/canvas.h"

enum { STAGE_MAX_CHOICES = 9 };

// The waiting callbacks that a prediction may pick, as indices of steps. The first is numbered 1.
struct choices {
  size_t steps[STAGE_MAX_CHOICES];
  int count;
};

struct stage {
  const struct playback *playback;
  size_t index;
  const struct choices *choices;  // numbers them in their queues, unless NULL
  int scroll;                     // lines by which the source is moved from the callback
};

struct choices stage_choices(const struct playback *playback, size_t index);
// Returns `scroll`, less whatever went past an end of the source.
int stage_draw(const struct stage *stage, struct canvas *canvas, struct rect area);
