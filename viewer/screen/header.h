// The rows above every view: what is traced, how it is doing, and the tabs.
#pragma once

#include "viewer/screen/viewer.h"

enum { HEADER_TABS_ROW = 2 };

// Returns the rows that it took.
int header_draw(const struct viewer *viewer, const struct view *const *views, struct canvas *canvas);
// The tab at a column of HEADER_TABS_ROW, or VIEW_TABS.
enum view_id header_tab_at(const struct view *const *views, int x);
