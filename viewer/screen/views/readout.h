// The rows below the lanes, which put into words what is at the cursor.
#pragma once

#include "viewer/screen/views/cursor.h"

// The first row of `area` is a titled rule.
void readout_draw(const struct viewer *viewer, const struct lanes *lanes, struct lane lane,
                  struct canvas *canvas, struct rect area);
