#include "classroom/show/answer.h"

#include "classroom/playback/timeline.h"
#include "viewer/text.h"

enum { LANE_NAME_WIDTH = 10 };
#define BAR_HEIGHT 0.75  // so that busy lanes do not run into one another

// Lays a page out from the top down.
struct flow {
  struct canvas *canvas;
  struct rect area;
  int row;
};

static struct pen next_row(struct flow *flow) {
  int y = flow->area.y + flow->row++;
  if (!flow->canvas || y < 0 || y >= flow->canvas->height) return (struct pen){0};
  return (struct pen){flow->canvas, flow->area.x, y, flow->area.x + flow->area.width};
}

static void add_paragraph(struct flow *flow, int style, const char *text) {
  if (!text) return;
  struct rect area = {flow->area.x, flow->area.y + flow->row, flow->area.width, G_MAXINT16};
  flow->row += canvas_paragraph(flow->canvas, area, style, text) + 1;
}

static void draw_lane(struct pen pen, const struct timeline_lane *lane) {
  if (!pen.canvas) return;
  pen_field(&pen, COLOUR_PLAIN, LANE_NAME_WIDTH, lane->name);
  for (int i = 0; i < TIMELINE_COLUMNS; i++) {
    if (lane->begins[i])
      pen_text(&pen, COLOUR_WORK, "▶");
    else if (lane->busy[i] > 0)
      pen_text(&pen, lane->pool ? COLOUR_WORK : COLOUR_PHASE(lane->phase[i]),
               canvas_bar(MIN(lane->busy[i], 1) * BAR_HEIGHT));
    else
      pen_text(&pen, COLOUR_FAINT, lane->busy[i] == UNMEASURED ? " " : "·");
  }
}

// What the colours and marks in some timelines are.
struct key {
  bool phases[PHASE_STATES], work, begins;
};

static void add_to_key(struct key *key, const struct timeline_lane *lane) {
  for (int i = 0; i < TIMELINE_COLUMNS; i++) {
    key->begins |= lane->begins[i];
    if (lane->busy[i] > 0) *(lane->pool ? &key->work : &key->phases[lane->phase[i]]) = true;
  }
}

static void draw_key(struct pen pen, const struct key *key) {
  if (!pen.canvas) return;
  pen_text(&pen, COLOUR_FAINT, "· asleep ");
  if (key->begins) pen_text(&pen, COLOUR_WORK, " ▶ begins ");
  pen_text(&pen, COLOUR_FAINT, " ▆ busy:");
  if (key->work) pen_text(&pen, COLOUR_WORK, " work");
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    if (key->phases[phase]) pen_format(&pen, COLOUR_PHASE(phase), " %s", phase_name(phase));
}

static void add_timelines(struct flow *flow, const struct show *show) {
  int64_t span_ns = show_span_ns(show);
  struct key key = {0};
  for (size_t i = 0; i < show->run_count; i++) {
    g_autoptr(GArray) lanes = timeline_lanes(show->runs[i].playback, span_ns);
    add_paragraph(flow, STYLE_BOLD, show->runs[i].label);
    flow->row--;
    for (guint n = 0; n < lanes->len; n++) {
      draw_lane(next_row(flow), &g_array_index(lanes, struct timeline_lane, n));
      add_to_key(&key, &g_array_index(lanes, struct timeline_lane, n));
    }
  }
  struct pen scale = next_row(flow);
  draw_key(next_row(flow), &key);
  flow->row++;
  if (!scale.canvas) return;
  scale.end = MIN(scale.end, scale.x + LANE_NAME_WIDTH + TIMELINE_COLUMNS);
  scale.x += LANE_NAME_WIDTH;
  pen_right(&scale, COLOUR_FAINT, format_duration(span_ns).text);
  pen_text(&scale, COLOUR_FAINT, "0");
}

int answer_draw(const struct show *show, struct canvas *canvas, struct rect area) {
  struct flow flow = {canvas, area, 0};
  if (show->timelines) add_timelines(&flow, show);
  for (size_t i = 0; i < show->run_count; i++) add_paragraph(&flow, COLOUR_PLAIN, show->runs[i].explanation);
  add_paragraph(&flow, STYLE_BOLD, show->moral);
  add_paragraph(&flow, COLOUR_WARNING, show->note);
  for (size_t i = 0; i < show->run_count; i++) {
    const struct playback *playback = show->runs[i].playback;
    if (!*playback->runtime || (i && show->runs[i - 1].playback->native == playback->native)) continue;
    g_autofree char *source = g_strdup_printf("Measured on %s.", playback->runtime);
    add_paragraph(&flow, COLOUR_FAINT, source);
    flow.row--;
  }
  return flow.row;
}
