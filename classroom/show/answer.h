// Draws a show's last page: the timelines, and what each run showed.
#pragma once

#include "classroom/show/show.h"
#include "viewer/screen/terminal/canvas.h"

// From row `area.y`, which may be above the canvas. Returns the rows that it takes; with a NULL canvas it
// only counts them.
int answer_draw(const struct show *show, struct canvas *canvas, struct rect area);
