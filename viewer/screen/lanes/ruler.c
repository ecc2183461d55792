// The row of times above the lanes.
#include "viewer/screen/lanes/plot.h"

enum { LABEL_GAP = 4 };

int lanes_decimals(int64_t width_ns) {
  int decimals = 0;
  for (int64_t unit_ns = NS_PER_S; unit_ns > width_ns && unit_ns > 1; unit_ns /= 10) decimals++;
  return decimals;
}

static struct figure label_at(const struct lanes *lanes, bool clock, int64_t time_ns, int64_t step_ns) {
  int decimals = lanes_decimals(step_ns);
  return clock ? format_clock(trace_recording(lanes->trace), time_ns, decimals)
               : format_offset(time_ns, decimals);
}

// The steps that people count time in.
static int64_t next_step(int64_t step_ns) {
  static const int seconds[] = {1,   2,    5,    10,   20,   30,    60,    120,   300,
                                600, 1200, 1800, 3600, 7200, 10800, 21600, 43200, 86400};
  if (step_ns < NS_PER_S) return round_step_above(step_ns);
  for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
    if (seconds[i] * NS_PER_S > step_ns) return seconds[i] * NS_PER_S;
  return step_ns * 2;
}

void lanes_draw_ruler(const struct lanes *lanes, bool clock, struct canvas *canvas, struct rect area) {
  struct grid grid = lanes->grid;
  struct range range = grid_range(grid);
  struct pen scale = canvas_pen(canvas, (struct rect){area.x, area.y, LANE_LABEL_WIDTH, 1}, 0);
  pen_format(&scale, COLOUR_FAINT, " %s/col", format_duration(grid.width_ns).text);
  struct pen figures = canvas_pen(canvas, area, 0);
  pen_right(&figures, COLOUR_FAINT, lanes->cursor == NO_CURSOR ? "in view " : "cursor ");

  int64_t step_ns = 1;
  while (step_ns / grid.width_ns <
         canvas_text_width(label_at(lanes, clock, range.to_ns, step_ns).text) + LABEL_GAP)
    step_ns = next_step(step_ns);
  int64_t origin_ns = clock ? trace_recording(lanes->trace)->started_realtime_ns % step_ns : 0;
  int64_t time_ns = range.from_ns + (step_ns - (range.from_ns + origin_ns) % step_ns) % step_ns;
  struct rect plot = lanes_plot(area);
  for (; time_ns < range.to_ns; time_ns += step_ns) {
    struct figure label = label_at(lanes, clock, time_ns, step_ns);
    struct pen pen = canvas_pen(canvas, plot, 0);
    int column = grid_column(grid, time_ns);
    pen.x += column;
    // Half a label would be misread.
    bool under_cursor = lanes->cursor > column && lanes->cursor <= column + canvas_text_width(label.text);
    pen_text(&pen, COLOUR_FAINT, "▏");
    if (!under_cursor && pen_room(&pen) >= canvas_text_width(label.text))
      pen_text(&pen, COLOUR_FAINT, label.text);
  }
  if (lanes->cursor != NO_CURSOR)
    canvas_fill(canvas, (struct rect){plot.x + lanes->cursor, plot.y, 1, 1}, STYLE_BOLD, "▼");
}
