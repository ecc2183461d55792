// What lies under the timeline's cursor. The finders are false when there is nothing.
#pragma once

#include "viewer/screen/viewer.h"

// The time that the cursor's column covers.
struct range cursor_range(const struct viewer *viewer);
// Before the user has paused, the latest stall of any loop.
bool cursor_episode(const struct viewer *viewer, struct episode *episode);
// What ran in a worker's lane, or waited longest in a lane of the pool.
bool cursor_work(const struct viewer *viewer, struct lane lane, struct work *work);
bool cursor_tick(const struct viewer *viewer, struct tick *tick);

// Moves to the next or previous request of a worker's lane, and in any other lane to a tick.
void cursor_step(struct viewer *viewer, struct lane lane, bool backward);
// Fills the screen with the work, stall or tick at the cursor.
void cursor_zoom(struct viewer *viewer, struct lane lane);
