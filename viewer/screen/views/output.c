#include "viewer/screen/views/output.h"

#include <string.h>

enum { SCROLL_STEP = 16, SEARCH_BATCH = 1024, WHEEL_LINES = 3 };

struct output {
  // Lines can share an instant, so the cursor alone does not say which is selected.
  int64_t selected, selected_at_ns;
  int64_t top;
  int indent;
  struct rect area;
};

// Line numbers, from `first` to before `end`.
struct lines {
  int64_t first, end;
};

static void *open_output(void) {
  return g_new0(struct output, 1);
}

// The text as a terminal would have left it, without its colours. The caller frees it.
static char *readable(const char *text) {
  GString *line = g_string_new(NULL);
  for (; text && *text; text++) {
    if (text[0] == '\033' && text[1] == '[') {
      text += 2 + strspn(text + 2, "0123456789;:?");
      if (!*text) break;
    } else if (*text == '\r') {
      if (text[1]) g_string_truncate(line, 0);
    } else if (*text == '\t') {
      g_string_append_printf(line, "%*s", 8 - (int)(line->len % 8), "");
    } else {
      g_string_append_c(line, *text);
    }
  }
  return g_string_free(line, FALSE);
}

static struct lines numbers(const struct viewer *viewer) {
  int64_t first, last;
  trace_output_extent(viewer->output, &first, &last);
  first = CLAMP(first, 1, INT64_MAX / 2);
  return (struct lines){first, CLAMP(last, first - 1, first + INT_MAX / 4) + 1};
}

bool output_exists(const struct viewer *viewer) {
  struct lines held = numbers(viewer);
  return held.end > held.first;
}

// The last line up to the cursor, or one before the first.
static int64_t line_at_cursor(const struct viewer *viewer) {
  struct lines held = numbers(viewer);
  bool at_end = !viewer->paused || viewer->window.cursor_ns == viewer->window.extent.to_ns - 1;
  int64_t number = at_end ? held.end - 1 : trace_output_at(viewer->output, viewer->window.cursor_ns);
  return CLAMP(number, held.first - 1, held.end - 1);
}

static int64_t selected_line(const struct output *output, const struct viewer *viewer) {
  bool chosen = viewer->paused && output->selected && output->selected_at_ns == viewer->window.cursor_ns;
  struct lines held = numbers(viewer);
  int64_t number = chosen ? output->selected : line_at_cursor(viewer);
  return CLAMP(number, held.first, held.end - 1);
}

static void draw_lines(const struct viewer *viewer, const struct output *output, int64_t count,
                       struct canvas *canvas) {
  g_autoptr(GArray) lines = trace_output(viewer->output, output->top, (size_t)MAX(count, 0));
  for (guint i = 0; i < lines->len; i++) {
    const struct output_line *line = &g_array_index(lines, struct output_line, i);
    struct pen pen = canvas_pen(canvas, output->area, (int)i);
    bool selected = line->number == output->selected;
    pen_format(&pen, COLOUR_FAINT, "%s%s  ", selected ? "▸" : " ",
               viewer_time(viewer, line->time_ns, 3).text);
    g_autofree char *text = readable(line->text);
    pen_text(&pen, COLOUR_PLAIN, canvas_text_skip(text, output->indent));
    if (selected)
      canvas_emphasise(canvas, (struct rect){output->area.x, pen.y, output->area.width, 1}, STYLE_REVERSE);
  }
}

void output_draw_pane(const struct viewer *viewer, struct canvas *canvas, struct rect area) {
  if (!output_exists(viewer)) return;
  canvas_rule(canvas, area, 0, COLOUR_FAINT, viewer->paused ? "output up to the cursor" : "output");
  struct output pane = {.area = {area.x, area.y + 1, area.width, area.height - 1}};
  int64_t end = line_at_cursor(viewer) + 1, first = numbers(viewer).first;
  pane.top = MAX(end - pane.area.height, first);
  draw_lines(viewer, &pane, end - pane.top, canvas);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct output *output = state;
  output->area = area;
  if (!output_exists(viewer)) {
    const char *text = viewer->options->output_path
                           ? "The command has written nothing."
                           : "This trace holds no output. Output may hold secrets, so only 'loopscope top "
                             "--keep-output -- COMMAND' stores it.";
    canvas_paragraph(canvas, (struct rect){area.x + 1, area.y + 1, area.width - 2, area.height - 1},
                     COLOUR_PLAIN, text);
    return;
  }
  struct lines held = numbers(viewer);
  output->selected = selected_line(output, viewer);
  output->selected_at_ns = viewer->window.cursor_ns;
  // After a jump, what follows the line matters as much as what came before it.
  if (output->selected < output->top - 1 || output->selected > output->top + area.height)
    output->top = output->selected - area.height / 2;
  output->top =
      held.first + motion_scroll((int)(output->top - held.first), (int)(output->selected - held.first),
                                 (int)(held.end - held.first), area.height);
  draw_lines(viewer, output, area.height, canvas);
}

static void select_line(struct output *output, struct viewer *viewer, int64_t number) {
  g_autoptr(GArray) lines = trace_output(viewer->output, number, 1);
  if (!lines->len) return;
  viewer_go(viewer, g_array_index(lines, struct output_line, 0).time_ns);
  output->selected = number;
  output->selected_at_ns = viewer->window.cursor_ns;
}

static void move_by(struct output *output, struct viewer *viewer, enum motion motion, int page) {
  struct lines held = numbers(viewer);
  int index = (int)(selected_line(output, viewer) - held.first);
  select_line(output, viewer, held.first + motion_apply(motion, index, (int)(held.end - held.first), page));
  if (motion == MOTION_LAST && trace_growing(viewer->trace)) viewer->paused = false;
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct output *output = state;
  if (action < MOTION_COUNT)
    move_by(output, viewer, (enum motion)action, output->area.height);
  else if (action == ACTION_LEFT || action == ACTION_RIGHT)
    output->indent = MAX(output->indent + (action == ACTION_LEFT ? -SCROLL_STEP : SCROLL_STEP), 0);
  else if (action == ACTION_OPEN)
    viewer_switch(viewer, VIEW_TIMELINE);
  else
    return false;
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct output *output = state;
  if (mouse.kind != MOUSE_CLICK)
    move_by(output, viewer, mouse.kind == MOUSE_WHEEL_UP ? MOTION_PAGE_UP : MOTION_PAGE_DOWN, WHEEL_LINES);
  else if (rect_contains(output->area, mouse.x, mouse.y))
    select_line(output, viewer, output->top + mouse.y - output->area.y);
}

// The first or last of the lines that holds the text, or 0.
static int64_t find(const struct viewer *viewer, struct lines among, const char *text, bool last) {
  for (int64_t count; (count = MIN(among.end - among.first, SEARCH_BATCH)) > 0;) {
    g_autoptr(GArray) lines =
        trace_output(viewer->output, last ? among.end - count : among.first, (size_t)count);
    if (!lines->len) break;
    for (guint i = 0; i < lines->len; i++) {
      const struct output_line *line =
          &g_array_index(lines, struct output_line, last ? lines->len - 1 - i : i);
      g_autofree char *shown = readable(line->text);
      if (strcasestr(shown, text)) return line->number;
    }
    among = last ? (struct lines){among.first, among.end - count}
                 : (struct lines){among.first + count, among.end};
  }
  return 0;
}

static bool search(void *state, struct viewer *viewer, const char *text, int step) {
  struct lines held = numbers(viewer);
  bool backward = step < 0;
  int64_t split = selected_line(state, viewer) + !backward;
  struct lines before = {held.first, split}, after = {split, held.end};
  int64_t found = find(viewer, backward ? before : after, text, backward);
  if (!found) found = find(viewer, backward ? after : before, text, backward);
  if (found) select_line(state, viewer, found);
  return found != 0;
}

const struct view output_view = {"Output", open_output, g_free, NULL, draw, act, on_mouse, search};
