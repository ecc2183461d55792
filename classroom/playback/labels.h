// Gives each step a title and a label, so that no two that wait at the same time look alike.
#pragma once

#include "classroom/playback/playback.h"

// Needs each step's cause.
void labels_assign(struct playback *playback);
