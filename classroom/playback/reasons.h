// What is said of a step: where in the loop it ran, why then, and what happens at each moment in it. The
// caller frees each text.
#pragma once

#include "classroom/playback/scene.h"

char *reason_for_step(const struct playback *playback, size_t index);
char *reason_for_moment(const struct moment *moment, bool first_of_step);
char *step_where(const struct step *step);  // "the poll phase of tick 2"
char *step_held(const struct step *step);   // "held the loop for 1.20ms"; NULL for the last step
