// The lanes that say what went wrong: in the program, and in our view of it.
#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/lanes/plot.h"

enum { SHORTEST_CAPTION = 6, READABLE_CAPTION = 10, MOST_EPISODES = 256 };

static char *caption_of(struct trace *trace, const struct episode *episode) {
  const struct frame *culprit = trace_frame(trace, episode->culprit);
  if (culprit && culprit->function && *culprit->function) return g_strdup(culprit->function);
  return g_strdup(episode->cause ? episode->cause : wording_kind(episode->kind));
}

static int blank_columns(const struct plot *plot, int column, int step) {
  const struct cell *row = &plot->canvas->cells[plot->area.y * plot->canvas->width + plot->area.x];
  int count = 0;
  for (; column >= 0 && column < plot->area.width && row[column].character == ' ' && !row[column].style;
       column += step)
    count++;
  return count;
}

// A caption goes inside its stall, or beside it, or failing both runs from inside it into the free space.
static void draw_caption(const struct plot *plot, const struct episode *episode) {
  struct columns columns = plot_touched(plot->lanes->grid, episode_range(episode));
  if (columns.first >= columns.end) return;
  g_autofree char *caption = caption_of(plot->lanes->trace, episode);
  g_autofree char *length = describe_length(plot->lanes->trace, episode);
  int width = canvas_text_width(caption), inside = columns.end - columns.first - 1;
  int after = inside + MAX(blank_columns(plot, columns.end, 1) - 1, 0);
  struct pen pen = canvas_pen(plot->canvas, plot->area, 0);
  if (inside < width && after - inside >= MIN(width, MAX(inside, READABLE_CAPTION))) {
    pen.x += columns.end;
    pen.end = pen.x + after - inside;
    pen_text(&pen, COLOUR_STALL | STYLE_BOLD, caption);
  } else if (after < width && blank_columns(plot, columns.first - 1, -1) > width) {
    pen.x += columns.first - width;
    pen_text(&pen, COLOUR_STALL | STYLE_BOLD, caption);
  } else if (after >= MIN(width, SHORTEST_CAPTION)) {
    pen.x += columns.first + 1;
    pen.end = pen.x + after;
    struct rect block = {pen.x, pen.y, inside, 1};
    canvas_fill(plot->canvas, block, COLOUR_STALL, " ");
    pen_text(&pen, COLOUR_STALL | STYLE_BOLD, caption);
    if (inside > width + canvas_text_width(length)) pen_format(&pen, COLOUR_STALL, " %s", length);
    canvas_emphasise(plot->canvas, block, STYLE_REVERSE);
  }
}

static void draw_other_episodes(const struct plot *plot) {
  const struct lanes *lanes = plot->lanes;
  g_autoptr(GArray) episodes = trace_episodes(lanes->trace, 0, grid_range(lanes->grid), MOST_EPISODES);
  EACH (const struct episode, episode, episodes) {
    bool ours =
        episode->loop ? episode->loop == lanes->loop->loop.id : episode->process == lanes->loop->loop.process;
    if (!ours || episode->kind == EPISODE_STALL) continue;
    bool fault = episode->kind == EPISODE_FAULT;
    struct columns columns = plot_touched(lanes->grid, episode_range(episode));
    const char *label = fault ? episode->cause : wording_kind(episode->kind);
    // Stalls are drawn over the band, and would leave only scraps of its label.
    int label_end = MIN(columns.first + canvas_text_width(label) + 3, columns.end);
    for (int i = columns.first; i < label_end; i++)
      if (lanes->stalled[i]) label = NULL;
    plot_band(plot, columns, episode_colour(episode->kind), fault ? "━" : "─", label);
  }
}

static int longest_first(const void *left, const void *right) {
  const struct episode *a = left, *b = right;
  return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

struct figure plot_stalls(const struct plot *plot, G_GNUC_UNUSED int index) {
  const struct lanes *lanes = plot->lanes;
  draw_other_episodes(plot);
  for (int i = 0; i < plot->area.width; i++)
    if (lanes->stalled[i])
      plot_glyph(plot, (struct columns){i, i + 1}, COLOUR_STALL | STYLE_REVERSE | STYLE_BOLD, "!");
  g_autoptr(GArray) episodes =
      trace_episodes(lanes->trace, lanes->loop->loop.id, grid_range(lanes->grid), MOST_EPISODES);
  g_array_sort(episodes, longest_first);
  for (guint i = 0; i < episodes->len && episodes->len < MOST_EPISODES; i++) {
    const struct episode *episode = &g_array_index(episodes, struct episode, i);
    if (episode->kind == EPISODE_STALL) draw_caption(plot, episode);
  }
  return (struct figure){""};
}

struct figure plot_tracing(const struct plot *plot, G_GNUC_UNUSED int index) {
  static const struct {
    int style;
    const char *glyph, *name;
  } looks[] = {
      [SIGHT_FULL] = {COLOUR_PLAIN, " ", NULL},
      [SIGHT_SAMPLED] = {COLOUR_FAINT, "░", "sampled"},
      [SIGHT_WATCHED] = {COLOUR_FAINT, "▒", "watched"},
      [SIGHT_LOST] = {COLOUR_WARNING, "×", "lost"},
  };
  const enum sight *sight = plot->lanes->sight;
  for (int first = 0, end = 0; first < plot->area.width; first = end) {
    while (end < plot->area.width && sight[end] == sight[first]) end++;
    plot_band(plot, (struct columns){first, end}, looks[sight[first]].style, looks[sight[first]].glyph,
              looks[sight[first]].name);
  }
  struct figure figure = {""};
  const char *name = plot->lanes->cursor == NO_CURSOR ? NULL : looks[sight[plot->lanes->cursor]].name;
  if (name) g_strlcpy(figure.text, name, sizeof figure.text);
  return figure;
}
