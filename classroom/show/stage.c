#include "classroom/show/stage.h"

#include <string.h>

#include "viewer/text.h"

enum {
  RING_ROWS = 2,
  TABLE_ROWS = 7,
  GUTTER = 6,
  MIN_OUTPUT_WIDTH = 22,
  LABEL_WIDTH = 12,
  MAX_ENTRY_WIDTH = 26,
  CHOICES_PER_QUEUE = 3
};
enum { NUMBER_WIDTH = 3, BRACKETS_WIDTH = 3 };
enum { STYLE_SITE = COLOUR_WARNING };

static int queue_colour(enum queue queue) {
  static const int colours[QUEUE_COUNT] = {
      [QUEUE_NEXT_TICK] = COLOUR_ACCENT,
      [QUEUE_PROMISES] = COLOUR_ACCENT,
      [QUEUE_TIMERS] = COLOUR_PHASE(PHASE_TIMERS),
      [QUEUE_IDLE] = COLOUR_PHASE(PHASE_IDLE),
      [QUEUE_PREPARE] = COLOUR_PHASE(PHASE_PREPARE),
      [QUEUE_IO] = COLOUR_PHASE(PHASE_POLL),
      [QUEUE_IMMEDIATES] = COLOUR_PHASE(PHASE_CHECK),
      [QUEUE_CHECK] = COLOUR_PHASE(PHASE_CHECK),
      [QUEUE_CLOSING] = COLOUR_PHASE(PHASE_CLOSING),
      [QUEUE_ERROR] = COLOUR_WARNING,
  };
  return colours[queue];
}

struct choices stage_choices(const struct playback *playback, size_t index) {
  struct scene scene;
  playback_scene(playback, index, &scene);
  // Every queue's first entry is offered before any second one.
  size_t offered[QUEUE_WAITING_COUNT] = {0};
  int room = STAGE_MAX_CHOICES;
  for (size_t depth = 0; depth < CHOICES_PER_QUEUE; depth++)
    for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
      if (scene.queues[queue].shown > depth && room-- > 0) offered[queue]++;
  struct choices choices = {0};
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
    for (size_t i = 0; i < offered[queue]; i++) choices.steps[choices.count++] = scene.queues[queue].steps[i];
  return choices;
}

static void draw_station(struct pen *pen, const char *name, int colour, bool lit) {
  pen_format(pen, lit ? colour | STYLE_REVERSE | STYLE_BOLD : colour, " %s ", name);
}

static void draw_ring(const struct stage *stage, struct canvas *canvas, struct rect area) {
  const struct step *step = playback_step(stage->playback, stage->index);
  struct pen pen = canvas_pen(canvas, area, 0);
  draw_station(&pen, "start", COLOUR_PLAIN, step->phase == PHASE_STARTUP);
  int left = pen.x + 1;
  pen_text(&pen, COLOUR_FAINT, "─┬");
  for (int position = 0; position < PHASE_COUNT; position++) {
    enum phase phase = playback_phase(stage->playback, position);
    pen_text(&pen, COLOUR_FAINT, "▸");
    draw_station(&pen, phase_name(phase), COLOUR_PHASE(phase), step->phase == phase);
  }
  struct rect back = {left, area.y + 1, pen.x - left + 1, 1};
  pen_text(&pen, COLOUR_FAINT, "┬▸");
  draw_station(&pen, "exit", COLOUR_PLAIN, step->phase == PHASE_OUTSIDE);
  canvas_fill(canvas, back, COLOUR_FAINT, "─");
  pen = canvas_pen(canvas, back, 0);
  pen_right(&pen, COLOUR_FAINT, "╯");
  pen_text(&pen, COLOUR_FAINT, "╰──◀");
  pen.x += 20;
  // The phase is spelt out too, for a projector that washes the highlight out.
  if (step->phase == PHASE_UNKNOWN)
    pen_text(&pen, COLOUR_WARNING, " phase not measured ");
  else if (step->phase < PHASE_COUNT && step->tick == 0)
    pen_format(&pen, STYLE_BOLD, " %s, before tick 1 ", phase_name(step->phase));
  else if (step->phase < PHASE_COUNT)
    pen_format(&pen, STYLE_BOLD, " tick %s, %s ", format_count(step->tick).text, phase_name(step->phase));
}

static void draw_source_line(const struct step *step, const struct listing *listing, int64_t source, int line,
                             struct pen pen) {
  bool running = step->code.source == source && line >= step->code.line && line <= step->code.last_line;
  bool site = step->site.source == source && line == step->site.line;
  int colour = queue_colour(step->queue);
  pen_format(&pen, site ? STYLE_SITE | STYLE_REVERSE : COLOUR_FAINT, "%3d%s", line, site ? "●" : " ");
  pen_text(&pen, colour | STYLE_BOLD, running ? "┃ " : "  ");
  if (line <= listing->count)
    pen_text(&pen, running ? colour | STYLE_BOLD : COLOUR_PLAIN, listing->lines[line - 1]);
}

// The first line of a window on the callback, which takes in the line that scheduled it where both fit.
static int first_line(const struct step *step, struct place focus, int height) {
  int64_t from = focus.line, to = focus.last_line;
  if (step->site.source == focus.source && MAX(to, step->site.line) - MIN(from, step->site.line) < height) {
    from = MIN(from, step->site.line);
    to = MAX(to, step->site.line);
  }
  return (int)(from - MAX(height - (to - from + 1), 0) / 2);
}

static int draw_source(const struct stage *stage, struct canvas *canvas, struct rect area) {
  const struct playback *playback = stage->playback;
  const struct step *step = playback_step(playback, stage->index);
  struct place focus = step->code.source ? step->code : step->site;
  if (!focus.source) focus = (struct place){MIN(playback->listings->len, 1), 1, 1};
  const struct listing *listing = playback_listing(playback, focus);
  canvas_rule(canvas, area, 0, STYLE_BOLD, listing ? listing->name : "no source");
  if (!listing) return 0;
  int height = area.height - 1, last_top = MAX(listing->count - height + 1, 1);
  int home = CLAMP(first_line(step, focus, height), 1, last_top),
      top = CLAMP(home + stage->scroll, 1, last_top);
  bool site_in_view =
      step->site.source == focus.source && step->site.line >= top && step->site.line < top + height;
  bool pinned = step->site.source && !site_in_view && !stage->scroll;
  // The line that scheduled it takes the row at whichever edge is farther from the callback's first line.
  int pinned_row = !pinned ? -1 : focus.line > top + 1 && step->site.line < top ? 0 : height - 1;
  for (int row = 0; row < height; row++) {
    struct pen pen = canvas_pen(canvas, area, row + 1);
    if (row == pinned_row)
      draw_source_line(step, playback_listing(playback, step->site), step->site.source, (int)step->site.line,
                       pen);
    else if (top + row <= listing->count)
      draw_source_line(step, listing, focus.source, top + row, pen);
  }
  return top - home;
}

// The last `rows` lines printed up to the end of this step. *fresh is where its own output begins in them.
static char *output_tail(const struct stage *stage, int rows, size_t *fresh) {
  GString *tail = g_string_new(NULL);
  int lines = 0;
  for (size_t i = stage->index + 1; i-- > 0 && lines <= rows;) {
    const char *output = playback_step(stage->playback, i)->output, *start = output + strlen(output);
    while (start > output && (start[-1] != '\n' || ++lines <= rows)) start--;
    g_string_prepend(tail, start);
  }
  *fresh = tail->len - MIN(strlen(playback_step(stage->playback, stage->index)->output), tail->len);
  return g_string_free(tail, false);
}

static void draw_output(const struct stage *stage, struct canvas *canvas, struct rect area) {
  canvas_rule(canvas, area, 0, STYLE_BOLD, "output");
  size_t fresh;
  g_autofree char *tail = output_tail(stage, area.height - 1, &fresh);
  g_auto(GStrv) lines = g_strsplit(tail, "\n", -1);
  int count = (int)g_strv_length(lines);
  if (count && !*lines[count - 1]) count--;
  size_t end = 0;
  for (int i = 0; i < count; i++) {
    end += strlen(lines[i]) + 1;
    int row = 1 + i - MAX(count - (area.height - 1), 0);
    struct pen pen = canvas_pen(canvas, area, row ? row : -1);
    pen_text(&pen, end > fresh ? COLOUR_GOOD | STYLE_BOLD : COLOUR_PLAIN, lines[i]);
  }
}

static int choice_number(const struct stage *stage, size_t step) {
  for (int i = 0; stage->choices && i < stage->choices->count; i++)
    if (stage->choices->steps[i] == step) return i + 1;
  return 0;
}

// Names are cut no more than it takes for all that can be chosen to fit.
static int widest_entry(const struct stage *stage, const struct waiting *waiting, int room) {
  int widths[CHOICES_PER_QUEUE] = {0};
  for (size_t i = 0; i < MIN(waiting->shown, CHOICES_PER_QUEUE); i++) {
    g_autofree char *label = step_label(playback_step(stage->playback, waiting->steps[i]));
    widths[i] = canvas_text_width(label);
    room -= (stage->choices ? NUMBER_WIDTH : 0) + BRACKETS_WIDTH;
  }
  for (int widest = MAX_ENTRY_WIDTH;; widest--) {
    int total = 0;
    for (size_t i = 0; i < CHOICES_PER_QUEUE; i++) total += MIN(widths[i], widest);
    if (total <= room || widest == 1) return widest;
  }
}

static void draw_queue(const struct stage *stage, enum queue queue, const struct waiting *waiting,
                       struct pen pen) {
  const struct step *running = playback_step(stage->playback, stage->index);
  pen_text(&pen, STYLE_BOLD, running->queue == queue ? "▶" : " ");
  pen_field(&pen, queue_colour(queue) | STYLE_BOLD, LABEL_WIDTH - 1, queue_name(queue));
  int room = pen_room(&pen) - (int)strlen("+1,999");
  int widest = widest_entry(stage, waiting, room);
  size_t drawn = 0;
  for (; drawn < waiting->shown; drawn++) {
    const struct step *step = playback_step(stage->playback, waiting->steps[drawn]);
    g_autofree char *label = step_label(step);
    int number = choice_number(stage, waiting->steps[drawn]), width = MIN(canvas_text_width(label), widest);
    room -= width + (number ? NUMBER_WIDTH : 0) + BRACKETS_WIDTH;
    if (room < 0 && drawn) break;
    int style = queue_colour(queue) | (step->queued_ns >= running->start_ns ? STYLE_BOLD : 0);
    if (number) pen_format(&pen, STYLE_REVERSE | STYLE_BOLD, " %d ", number);
    pen_text(&pen, COLOUR_FAINT, "[");
    pen_field(&pen, style, width, label);
    pen_text(&pen, COLOUR_FAINT, "] ");
  }
  if (waiting->total > drawn)
    pen_format(&pen, COLOUR_PLAIN, "+%s", format_count((int64_t)(waiting->total - drawn)).text);
}

static void draw_pool(const struct playback *playback, const struct scene *scene, struct pen pen) {
  pen_field(&pen, COLOUR_WORK | STYLE_BOLD, LABEL_WIDTH, " pool");
  g_autofree char *depths = g_strdup_printf(" %d queued, %d done", scene->work_queued, scene->work_finished);
  pen_right(&pen, COLOUR_PLAIN, depths);
  int width = CLAMP(pen_room(&pen) / playback->workers - 2, 1, 16);
  for (int i = 0; i < playback->workers; i++) {
    const char *kind = scene->workers[i], *last_word = kind ? strrchr(kind, '.') : NULL;
    if (last_word && canvas_text_width(kind) > width) kind = last_word + 1;
    pen_text(&pen, COLOUR_FAINT, "[");
    pen_field(&pen, kind ? COLOUR_WORK | STYLE_REVERSE : COLOUR_FAINT, width, kind ? kind : "idle");
    pen_text(&pen, COLOUR_FAINT, "]");
  }
}

static void draw_queues(const struct stage *stage, struct canvas *canvas, struct rect area) {
  struct scene scene;
  playback_scene(stage->playback, stage->index, &scene);
  canvas_rule(canvas, area, 0, STYLE_BOLD, "waiting after this step");
  int row = 1;
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
    if (playback_has_queue(stage->playback, queue))
      draw_queue(stage, queue, &scene.queues[queue], canvas_pen(canvas, area, row++));
  if (stage->playback->workers) draw_pool(stage->playback, &scene, canvas_pen(canvas, area, row));
}

int stage_draw(const struct stage *stage, struct canvas *canvas, struct rect area) {
  const struct playback *playback = stage->playback;
  if (playback->loopless) {
    area.height = MAX(area.height - TABLE_ROWS, 2);
    draw_output(stage, canvas, (struct rect){area.x, area.y + area.height, area.width, TABLE_ROWS});
    return draw_source(stage, canvas, area);
  }
  int queue_rows = 1 + (playback->workers > 0), source_width = 0;
  for (enum queue queue = 0; queue < QUEUE_WAITING_COUNT; queue++)
    queue_rows += playback_has_queue(playback, queue);
  for (guint i = 0; i < playback->listings->len; i++)
    source_width = MAX(source_width, GUTTER + g_array_index(playback->listings, struct listing, i).width);
  source_width =
      MIN(MAX(source_width, area.width / 2), area.width - MIN(MIN_OUTPUT_WIDTH, area.width / 3) - 1);
  int y = area.y + RING_ROWS, height = MAX(area.height - RING_ROWS - queue_rows, 2);
  draw_ring(stage, canvas, area);
  canvas_fill(canvas, (struct rect){area.x + source_width, y, 1, height}, COLOUR_FAINT, "│");
  canvas_fill(canvas, (struct rect){area.x + source_width, y, 1, 1}, COLOUR_FAINT, "┬");
  draw_output(stage, canvas,
              (struct rect){area.x + source_width + 1, y, area.width - source_width - 1, height});
  draw_queues(
      stage, canvas,
      (struct rect){area.x, y + height, area.width, MIN(queue_rows, area.y + area.height - y - height)});
  return draw_source(stage, canvas, (struct rect){area.x, y, source_width, height});
}
