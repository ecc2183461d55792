#include "viewer/screen/lanes/plot.h"

enum { SHORTEST_LABEL = 4 };

struct columns plot_touched(struct grid grid, struct range range) {
  int first = grid_column(grid, range.from_ns), last = grid_column(grid, MAX(range.to_ns - 1, range.from_ns));
  return (struct columns){MAX(first, 0), MIN(last + 1, (int)grid.count)};
}

struct columns plot_covered(struct grid grid, struct range range) {
  grid.from_ns -= grid.width_ns / 2;
  int first = grid_column(grid, range.from_ns), end = grid_column(grid, range.to_ns);
  return (struct columns){MAX(first, 0), MAX(end, 0)};
}

int64_t plot_column_ns(const struct plot *plot, int column) {
  struct range range = grid_column_range(plot->lanes->grid, column);
  int64_t recorded_ns = trace_recording(plot->lanes->trace)->duration_ns - range.from_ns;
  return CLAMP(recorded_ns, 0, plot->lanes->grid.width_ns);
}

void plot_bar(const struct plot *plot, int column, double share, int style) {
  struct rect area = plot->area;
  // The top eighth stays clear, to part a full bar from the lane above.
  double height = MIN(share, 1) * (area.height - 1.0 / 8);
  for (int row = 0; row < area.height; row++) {
    double part = height - row;
    // Only the lowest row rounds a sliver up.
    if (part <= (row ? 1.0 / 16 : 0)) return;
    struct rect cell = {area.x + column, area.y + area.height - 1 - row, 1, 1};
    canvas_fill(plot->canvas, cell, style, canvas_bar(part));
  }
}

static struct rect area_of(const struct plot *plot, struct columns columns) {
  return (struct rect){plot->area.x + columns.first, plot->area.y, columns.end - columns.first,
                       plot->area.height};
}

void plot_glyph(const struct plot *plot, struct columns columns, int style, const char *glyph) {
  canvas_fill(plot->canvas, area_of(plot, columns), style, glyph);
}

void plot_block(const struct plot *plot, struct columns columns, int style, const char *name,
                const char *length) {
  struct rect area = area_of(plot, columns);
  if (area.width <= 0) return;
  // Without UTF-8 a block has to show in plain text too.
  bool solid = g_get_charset(NULL);
  plot_glyph(plot, columns, style, "█");
  if (area.width > 1)
    plot_glyph(plot, (struct columns){columns.first, columns.first + 1}, style | STYLE_REVERSE, "▏");
  struct pen pen = canvas_pen(plot->canvas, area, area.height / 2);
  pen.x++;
  int label_style = style | (solid ? STYLE_REVERSE : STYLE_BOLD);
  if (pen_room(&pen) >= MIN(SHORTEST_LABEL, canvas_text_width(name))) pen_text(&pen, label_style, name);
  const char *space = name ? " " : "";
  if (length && pen_room(&pen) >= canvas_text_width(space) + canvas_text_width(length))
    pen_format(&pen, label_style, "%s%s", space, length);
}

void plot_band(const struct plot *plot, struct columns columns, int style, const char *glyph,
               const char *label) {
  plot_glyph(plot, columns, style, glyph);
  struct pen pen = canvas_pen(plot->canvas, area_of(plot, columns), 0);
  pen.x++;
  if (label && pen_room(&pen) > canvas_text_width(label) + 2) pen_format(&pen, style, " %s ", label);
}

static bool unobserved(const struct plot *plot, int column) {
  const struct lanes *lanes = plot->lanes;
  if (lanes->columns[column].unobserved_ns < lanes->grid.width_ns) return false;
  return lanes->sight[column] == SIGHT_LOST;
}

void plot_gaps(const struct plot *plot, bool when_sampled) {
  for (int i = 0; i < plot->area.width; i++) {
    struct rect cell = {plot->area.x + i, plot->area.y + plot->area.height - 1, 1, 1};
    if (unobserved(plot, i))
      canvas_fill(plot->canvas, cell, COLOUR_FAINT, "×");
    else if (when_sampled &&
             (plot->lanes->sight[i] == SIGHT_SAMPLED || plot->lanes->sight[i] == SIGHT_WATCHED))
      canvas_fill(plot->canvas, cell, COLOUR_FAINT, "·");
  }
}

int64_t plot_values(const struct plot *plot, const int64_t *values, int64_t least_scale, int style,
                    bool show_stalls) {
  const struct lanes *lanes = plot->lanes;
  int64_t peak = UNMEASURED;
  for (int i = 0; i < plot->area.width; i++) peak = MAX(peak, values[i]);
  for (int i = 0; i < plot->area.width; i++)
    plot_bar(plot, i, (double)values[i] / (double)MAX(peak, least_scale),
             show_stalls && lanes->stalled[i] ? COLOUR_STALL : style);
  return lanes->cursor == NO_CURSOR ? peak : values[lanes->cursor];
}
