// The lanes of one loop, a readout of the cursor and, where there is room, the command's output.
#include "viewer/screen/views/output.h"
#include "viewer/screen/views/readout.h"

enum { ROOMY_HEIGHT = 26, TALL_HEIGHT = 46 };

// Where a lane was last drawn; its height is 0 while it is scrolled away.
struct slot {
  struct lane lane;
  struct rect area;
};

struct timeline {
  int top;
  GArray *slots;
};

// Spare rows go to these, in this order. Lag and busy grow even if other lanes must then be scrolled to.
static const struct {
  enum lane_kind kind;
  int from_room;  // or 0 to wait until there are rows to spare
} growth[] = {
    {LANE_LAG, 18}, {LANE_BUSY, 20}, {LANE_LAG, 22},  {LANE_LAG, 0},   {LANE_BUSY, 0},
    {LANE_POOL, 0}, {LANE_PHASE, 0}, {LANE_DEPTH, 0}, {LANE_TICKS, 0}, {LANE_COUNTER, 0},
    {LANE_LAG, 0},  {LANE_LAG, 0},   {LANE_BUSY, 0},  {LANE_PHASE, 0}, {LANE_POOL, 0},
    {LANE_LAG, 0},  {LANE_BUSY, 0},  {LANE_LAG, 0},   {LANE_BUSY, 0},
};

static void *open_timeline(void) {
  struct timeline *timeline = g_new0(struct timeline, 1);
  timeline->slots = g_array_new(FALSE, TRUE, sizeof(struct slot));
  return timeline;
}

static void close_timeline(void *state) {
  struct timeline *timeline = state;
  g_array_unref(timeline->slots);
  g_free(timeline);
}

static struct slot *slot_at(const struct timeline *timeline, int index) {
  return &g_array_index(timeline->slots, struct slot, index);
}

static int selected_index(const struct timeline *timeline, struct lane lane) {
  for (int i = 0; i < (int)timeline->slots->len; i++)
    if (slot_at(timeline, i)->lane.kind == lane.kind && slot_at(timeline, i)->lane.index == lane.index)
      return i;
  return 0;
}

static void choose_heights(const GArray *list, int room, int heights[LANE_KINDS]) {
  int counts[LANE_KINDS] = {0}, spare = room - (int)list->len;
  for (guint i = 0; i < list->len; i++) counts[g_array_index(list, struct lane, i).kind]++;
  for (int kind = 0; kind < LANE_KINDS; kind++) heights[kind] = 1;
  for (size_t i = 0; i < G_N_ELEMENTS(growth); i++) {
    if (growth[i].from_room ? room < growth[i].from_room : spare < counts[growth[i].kind]) continue;
    heights[growth[i].kind]++;
    spare -= counts[growth[i].kind];
  }
}

// The first lane to show so that `last` is the last in view.
static int top_for(const struct timeline *timeline, const int *heights, int last, int room) {
  int top = last + 1;
  while (top > 0 && (room -= heights[slot_at(timeline, top - 1)->lane.kind]) >= 0) top--;
  return MIN(top, last);
}

// Returns how many lanes are below the last in view.
static int lay_out(struct timeline *timeline, struct viewer *viewer, const GArray *list, struct rect area) {
  int count = (int)list->len, heights[LANE_KINDS];
  choose_heights(list, area.height, heights);
  g_array_set_size(timeline->slots, list->len);
  for (int i = 0; i < count; i++)
    *slot_at(timeline, i) = (struct slot){.lane = g_array_index(list, struct lane, i)};
  int selected = selected_index(timeline, viewer->lane);
  viewer->lane = slot_at(timeline, selected)->lane;
  timeline->top = MIN(MIN(timeline->top, selected), top_for(timeline, heights, count - 1, area.height));
  timeline->top = MAX(timeline->top, top_for(timeline, heights, selected, area.height));
  for (int i = timeline->top, y = area.y; i < count; i++) {
    int height = heights[slot_at(timeline, i)->lane.kind];
    if (y + height > area.y + area.height) return count - i;
    slot_at(timeline, i)->area = (struct rect){area.x, y, area.width, height};
    y += height;
  }
  return 0;
}

static struct rect take_bottom(struct rect *area, int height) {
  area->height -= height;
  return (struct rect){area->x, area->y + area->height, area->width, height};
}

static void draw_waiting(const struct viewer *viewer, struct canvas *canvas, struct rect area) {
  output_draw_pane(viewer, canvas, take_bottom(&area, area.height - 4));
  const char *text = trace_growing(viewer->trace) ? "Waiting for an event loop to start."
                                                  : "No event loop ran during this recording.";
  canvas_paragraph(canvas, (struct rect){area.x + 1, area.y + 1, area.width - 2, 2}, COLOUR_PLAIN, text);
}

static void draw_scrolling(const struct timeline *timeline, int below, struct pen pen) {
  if (!timeline->top && !below) return;
  g_autofree char *text = g_strdup_printf(" %s%s %d more lanes ", timeline->top ? "↑" : "", below ? "↓" : "",
                                          timeline->top + below);
  pen.end--;
  pen_right(&pen, COLOUR_FAINT, text);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct timeline *timeline = state;
  struct lanes *lanes = lanes_new(viewer->trace, viewer->loop, viewer->window.grid, viewer_cursor_ns(viewer));
  if (!lanes) {
    draw_waiting(viewer, canvas, area);
    return;
  }
  int height = area.height;
  if (height >= ROOMY_HEIGHT && output_exists(viewer))
    output_draw_pane(viewer, canvas, take_bottom(&area, height >= TALL_HEIGHT ? 9 : 4));
  struct rect readout = take_bottom(&area, height >= ROOMY_HEIGHT ? 5 : 3);
  lanes_draw_ruler(lanes, viewer->clock, canvas, (struct rect){area.x, area.y, area.width, 1});
  int below = lay_out(timeline, viewer, lanes->list, take_bottom(&area, area.height - 1));
  for (int i = 0, selected = selected_index(timeline, viewer->lane); i < (int)timeline->slots->len; i++)
    lanes_draw(lanes, slot_at(timeline, i)->lane, i == selected, canvas, slot_at(timeline, i)->area);
  readout_draw(viewer, lanes, viewer->lane, canvas, readout);
  draw_scrolling(timeline, below, canvas_pen(canvas, readout, 0));
  lanes_free(lanes);
}

static void open_stack(struct viewer *viewer) {
  struct episode episode;
  if (cursor_episode(viewer, &episode))
    viewer_open_stack(viewer, episode.id, false);
  else
    viewer_say(viewer, "No stall at the cursor. n and N go to the next and previous one.");
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct timeline *timeline = state;
  int count = (int)timeline->slots->len;
  if (action < MOTION_COUNT && count)
    viewer->lane =
        slot_at(timeline, motion_apply((enum motion)action, selected_index(timeline, viewer->lane), count, 1))
            ->lane;
  else if (action == ACTION_OPEN)
    open_stack(viewer);
  else if (action == ACTION_ZOOM_ITEM)
    cursor_zoom(viewer, viewer->lane);
  else if (action == ACTION_PREVIOUS_ITEM || action == ACTION_NEXT_ITEM)
    cursor_step(viewer, viewer->lane, action == ACTION_PREVIOUS_ITEM);
  else
    return false;
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct timeline *timeline = state;
  int column = mouse.x - LANE_LABEL_WIDTH;
  for (int i = 0; i < (int)timeline->slots->len && mouse.kind == MOUSE_CLICK; i++)
    if (rect_contains(slot_at(timeline, i)->area, mouse.x, mouse.y))
      viewer->lane = slot_at(timeline, i)->lane;
  if (column < 0 && mouse.kind != MOUSE_CLICK)
    act(state, viewer, mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP : MOTION_DOWN);
  else
    viewer_point(viewer, mouse);
}

const struct view timeline_view = {"Timeline", open_timeline, close_timeline, NULL,
                                   draw,       act,           on_mouse,       NULL};
