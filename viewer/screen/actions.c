#include "viewer/screen/actions.h"

#include "viewer/screen/viewer.h"

enum {
  TIMELINE = IN_VIEW(VIEW_TIMELINE),
  LOOPS = IN_VIEW(VIEW_LOOPS),
  STALLS = IN_VIEW(VIEW_STALLS),
  POOL = IN_VIEW(VIEW_POOL),
  OUTPUT = IN_VIEW(VIEW_OUTPUT),
  PROFILE = IN_VIEW(VIEW_PROFILE),
  HANDLES = IN_VIEW(VIEW_HANDLES),
  STACK = IN_VIEW(VIEW_STACK),
  TIMED = TIMELINE | POOL | PROFILE,
  TABLES = LOOPS | STALLS | POOL | PROFILE | HANDLES,
  SEARCHED = LOOPS | STALLS | OUTPUT | PROFILE | HANDLES,
  LISTS = TABLES | OUTPUT | STACK,
};

// Two actions that share their hint and their help.
#define PAIR(first, first_keys, second, second_keys, hint, help, where) \
  {first, KEYS first_keys, hint, help, where}, {                        \
    second, KEYS second_keys, hint, help, where                         \
  }
#define KEYS(...) \
  { __VA_ARGS__ }

// In the order of the hints, of which a narrow screen shows the first.
// clang-format off
const struct binding viewer_bindings[] = {
    {ACTION_PAUSE, {' '}, "pause", "Pause, or follow the recording again; nothing is lost", WHILE_RECORDING},
    {ACTION_OTHER_TABLE, {'w'}, "group by", "Group by function, request, package or phase", PROFILE},
    {ACTION_OPEN, {KEY_ENTER}, "narrow", "Narrow to the selected function, request or phase", PROFILE},
    {ACTION_FLAME, {'f'}, "flame", "Give the flame graph the whole screen", PROFILE},
    PAIR(ACTION_LEFT, (KEY_LEFT, 'h'), ACTION_RIGHT, (KEY_RIGHT, 'l'), "move", "Move the cursor", TIMED),
    PAIR(ACTION_ZOOM_IN, ('+', '='), ACTION_ZOOM_OUT, ('-', '_'), "zoom", "Zoom in or out; so does the wheel", TIMED),
    {ACTION_MARK, {'m'}, "mark", "Profile only from here to the cursor, or all in view again", PROFILE},
    {ACTION_FOLD, {'u'}, "unfold", "Unfold libraries, then the runtime too, then fold both", PROFILE},
    {ACTION_BACK, {KEY_ESCAPE}, NULL, "Undo the narrowing, and then back to the timeline", PROFILE},
    {ACTION_OPEN, {KEY_ENTER}, "stack", "Open the stack of the selected finding or stall", STALLS},
    {ACTION_OPEN, {KEY_ENTER}, "timeline", "Show the selected row on the timeline", LOOPS | POOL | OUTPUT},
    {ACTION_BACK, {KEY_ESCAPE}, "back", "Go back", STACK},
    {ACTION_FOLD, {KEY_ENTER}, "unfold", "Unfold or fold the frames of the runtime and libraries", STACK},
    {ACTION_FLAME, {'f'}, "flame", "Give the flame graph the whole screen", STACK},
    {ACTION_SHOW, {'t'}, "timeline", "Show the stall on the timeline", STALLS | STACK},
    {ACTION_OTHER_TABLE, {'w', KEY_LEFT, KEY_RIGHT}, "other table", "Move between findings and stalls", STALLS},
    PAIR(ACTION_NEXT_STALL, ('n'), ACTION_PREVIOUS_STALL, ('N', 'p'), "stall", "Next or previous stall, in any loop", TIMELINE | POOL | STACK),
    {ACTION_OPEN, {KEY_ENTER}, "stack", "Open the stack of the stall shown below the lanes", TIMELINE},
    {ACTION_NEXT_VIEW, {'\t'}, "view", "Next view; 1 to 7 choose one", 0},
    {ACTION_PREVIOUS_VIEW, {KEY_BTAB}, NULL, "Previous view", 0},
    {ACTION_SEARCH, {'/'}, "search", "Search", SEARCHED},
    PAIR(ACTION_NEXT_MATCH, ('n'), ACTION_PREVIOUS_MATCH, ('N'), NULL, "Next or previous match", SEARCHED),
    PAIR(ACTION_SORT_LEFT, ('<'), ACTION_SORT_RIGHT, ('>'), "sort", "Sort by another column", TABLES),
    {ACTION_SORT_REVERSE, {'r'}, NULL, "Reverse the order", TABLES},
    {ACTION_OTHER_TABLE, {'w'}, "other table", "Move between the kinds of work and the requests", POOL},
    PAIR(MOTION_UP, (KEY_UP, 'k'), MOTION_DOWN, (KEY_DOWN, 'j'), "lane", "Select a lane", TIMELINE),
    PAIR(MOTION_UP, (KEY_UP, 'k'), MOTION_DOWN, (KEY_DOWN, 'j'), "select", "Select a row", LISTS),
    PAIR(MOTION_PAGE_UP, (KEY_PPAGE), MOTION_PAGE_DOWN, (KEY_NPAGE), NULL, "Up or down a page", LISTS),
    PAIR(MOTION_FIRST, (KEY_HOME), MOTION_LAST, (KEY_END, 'G'), NULL, "First or last row", LISTS),
    PAIR(ACTION_LEFT, (KEY_LEFT, 'h'), ACTION_RIGHT, (KEY_RIGHT, 'l'), "scroll", "Scroll long lines", OUTPUT),
    PAIR(ACTION_EARLIER, (KEY_PPAGE, 'H'), ACTION_LATER, (KEY_NPAGE, 'L'), NULL, "Half a screen earlier or later", TIMELINE),
    PAIR(ACTION_EARLIER, ('H'), ACTION_LATER, ('L'), NULL, "Half a screen earlier or later", POOL | PROFILE),
    PAIR(ACTION_START, (KEY_HOME), ACTION_END, (KEY_END, 'G'), NULL, "The start, or the live end", TIMELINE),
    {ACTION_ZOOM_ITEM, {'z'}, "closer", "Zoom to the stall, work or tick at the cursor", TIMELINE},
    {ACTION_ZOOM_ALL, {'a', '0'}, "all", "Zoom to the whole recording", TIMED},
    PAIR(ACTION_PREVIOUS_ITEM, (','), ACTION_NEXT_ITEM, ('.'), NULL, "Previous or next tick, or work in a worker's lane", TIMELINE),
    PAIR(ACTION_PREVIOUS_LOOP, ('['), ACTION_NEXT_LOOP, (']'), "loop", "Previous or next loop", TIMED | HANDLES),
    {ACTION_GO, {'g'}, "go to", "Go to a time: 15:04:05, 35s or -10s", 0},
    {ACTION_CLOCK, {'c'}, "clock", "Show times on the clock, or from the start", 0},
    {ACTION_SAVE, {'s'}, "save", "Save a copy of the trace so far", 0},
    {ACTION_BACK, {KEY_ESCAPE}, NULL, "Back to the timeline", LOOPS | STALLS | POOL | HANDLES | OUTPUT},
    {ACTION_HELP, {'?', KEY_F(1)}, "help", "This help", 0},
    {ACTION_QUIT, {'q'}, "quit", "Quit; Ctrl-Z suspends, and Ctrl-L draws again", 0},
    {ACTION_TAB + VIEW_TIMELINE, .keys = {'1'}},
    {ACTION_TAB + VIEW_LOOPS, .keys = {'2'}},
    {ACTION_TAB + VIEW_STALLS, .keys = {'3'}},
    {ACTION_TAB + VIEW_POOL, .keys = {'4'}},
    {ACTION_TAB + VIEW_OUTPUT, .keys = {'5'}},
    {ACTION_TAB + VIEW_PROFILE, .keys = {'6'}},
    {ACTION_TAB + VIEW_HANDLES, .keys = {'7'}},
    {0},
};
// clang-format on
