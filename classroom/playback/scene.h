// Where the class is in a run, and what waits in each queue at that point.
#pragma once

#include "classroom/playback/playback.h"

enum { SCENE_MAX_ENTRIES = 12, SCENE_MAX_CHOICES = 9 };

struct position {
  size_t step;
  const struct moment *moment;  // one of the step's, or NULL for just after it has ended
  bool hiding;                  // Node's housekeeping is passed over
};

struct waiting {
  size_t steps[SCENE_MAX_ENTRIES];  // the first few, in the order in which they will run
  size_t shown, total;
};

struct scene {
  struct waiting queues[QUEUE_WAITING_COUNT];
  const char *workers[PLAYBACK_MAX_WORKERS];  // the kind of work that each runs, or NULL
  int work_queued, work_finished;
};

// The waiting steps that a prediction may pick. The first is numbered 1, and 0 stands for none of them.
struct choices {
  size_t steps[SCENE_MAX_CHOICES];
  int count;
};

// While housekeeping is hidden, a step stands in the place of the hidden one that will lead to it.
void scene_at(const struct playback *playback, struct position position, struct scene *scene);
// Each queue offers its first step, and more as far as their labels fit in `width` columns, with `margin` for
// each.
struct choices scene_choices(const struct playback *playback, struct position position, int width,
                             int margin);
int choices_number(const struct choices *choices, size_t step);

// The step that is shown after or before this position's. At either end of the run, that same step.
size_t position_next_step(const struct playback *playback, struct position position);
size_t position_previous_step(const struct playback *playback, struct position position);
