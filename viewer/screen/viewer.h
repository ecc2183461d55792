// What the views share: the trace, the chosen loop, and the place in time.
#pragma once

#include "viewer/screen/actions.h"
#include "viewer/screen/lanes/lanes.h"
#include "viewer/screen/screen.h"
#include "viewer/screen/window.h"
#include "viewer/text.h"

// In the order of their tabs. The stack has no tab: Enter opens it.
enum view_id {
  VIEW_TIMELINE,
  VIEW_LOOPS,
  VIEW_STALLS,
  VIEW_POOL,
  VIEW_OUTPUT,
  VIEW_PROFILE,
  VIEW_HANDLES,
  VIEW_STACK,
  VIEW_COUNT,
  VIEW_TABS = VIEW_STACK
};

struct viewer {
  const struct screen_options *options;
  struct trace *trace;
  struct trace *output;  // where the command's output is: `trace`, or one of its own
  enum view_id view;
  enum view_id beneath;  // the view that opened the stack
  int64_t loop;          // 0 until there is one
  bool loop_chosen;      // by the user; until then the viewer goes where the work is
  struct window window;
  struct lane lane;  // selected on the timeline
  bool paused;
  bool clock;       // times are shown on the clock
  bool stale;       // the view must load its rows again
  int64_t episode;  // whose stack is open
  bool finding;     // the stack is that of the episode's whole finding
  char *message;    // shown until the next key
};

// A view keeps a state of its own, which it is given back in each call. `load` and `search` may be NULL.
struct view {
  const char *title;
  void *(*open)(void);
  void (*close)(void *state);
  // Reads what is too slow to read for each frame.
  void (*load)(void *state, struct viewer *viewer);
  void (*draw)(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area);
  // False leaves the action to the viewer.
  bool (*act)(void *state, struct viewer *viewer, int action);
  void (*mouse)(void *state, struct viewer *viewer, struct mouse mouse);
  // Selects the next match backwards (-1) or forwards (1), if there is one.
  bool (*search)(void *state, struct viewer *viewer, const char *text, int step);
};

extern const struct view timeline_view, loops_view, stalls_view, pool_view, output_view, profile_view,
    handles_view, stack_view;

// The trace is growing and the view keeps up with it.
bool viewer_live(const struct viewer *viewer);
// The id of the chosen loop's process, or 0.
int64_t viewer_process(const struct viewer *viewer);
// The cursor's time, or NO_CURSOR while the view keeps to the end.
int64_t viewer_cursor_ns(const struct viewer *viewer);
struct figure viewer_time(const struct viewer *viewer, int64_t time_ns, int decimals);
void viewer_say(struct viewer *viewer, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Takes in the state of the trace and the width of the screen, before each frame.
void viewer_update(struct viewer *viewer, int width);
void viewer_switch(struct viewer *viewer, enum view_id view);
void viewer_choose_loop(struct viewer *viewer, int64_t loop);
// Pauses, and moves the cursor.
void viewer_go(struct viewer *viewer, int64_t time_ns);
// The same, on the episode's loop.
void viewer_go_to_episode(struct viewer *viewer, const struct episode *episode);
void viewer_open_stack(struct viewer *viewer, int64_t episode, bool finding);
// The actions that mean the same in every view.
void viewer_act(struct viewer *viewer, int action);
// Moves or sorts a table, if that is what the action does.
bool viewer_act_on_table(struct table *table, int action);
// Over a lane's plot, a click moves the cursor and the wheel zooms about the pointer.
void viewer_point(struct viewer *viewer, struct mouse mouse);
