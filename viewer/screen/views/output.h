// The launched command's output, in step with the cursor.
#pragma once

#include "viewer/screen/viewer.h"

bool output_exists(const struct viewer *viewer);
// A titled rule, and the last lines that were written up to the cursor.
void output_draw_pane(const struct viewer *viewer, struct canvas *canvas, struct rect area);
