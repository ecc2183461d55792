// Everything that a key can do in the viewer. The first actions are table.h's motions.
#pragma once

#include "viewer/screen/terminal/keys.h"
#include "viewer/screen/terminal/table.h"

enum action {
  ACTION_LEFT = MOTION_COUNT,
  ACTION_RIGHT,
  ACTION_EARLIER,
  ACTION_LATER,
  ACTION_START,
  ACTION_END,
  ACTION_ZOOM_IN,
  ACTION_ZOOM_OUT,
  ACTION_ZOOM_ALL,
  ACTION_ZOOM_ITEM,
  ACTION_PREVIOUS_ITEM,
  ACTION_NEXT_ITEM,
  ACTION_PREVIOUS_STALL,
  ACTION_NEXT_STALL,
  ACTION_PREVIOUS_LOOP,
  ACTION_NEXT_LOOP,
  ACTION_SORT_LEFT,
  ACTION_SORT_REVERSE,
  ACTION_SORT_RIGHT,
  ACTION_SEARCH,
  ACTION_PREVIOUS_MATCH,
  ACTION_NEXT_MATCH,
  ACTION_OPEN,
  ACTION_BACK,
  ACTION_OTHER_TABLE,
  ACTION_SHOW,
  ACTION_FOLD,
  ACTION_FLAME,
  ACTION_MARK,
  ACTION_PAUSE,
  ACTION_GO,
  ACTION_CLOCK,
  ACTION_SAVE,
  ACTION_HELP,
  ACTION_QUIT,
  ACTION_PREVIOUS_VIEW,
  ACTION_NEXT_VIEW,
  ACTION_TAB,  // the first of one for each tab
};

// A binding's `where` has a bit for each enum view_id, and one for a trace that is growing.
#define WHILE_RECORDING (1U << 16)
#define IN_VIEW(view) (1U << (view))
extern const struct binding viewer_bindings[];
