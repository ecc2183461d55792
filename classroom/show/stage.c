#include "classroom/show/stage.h"

#include <string.h>

#include "classroom/playback/reasons.h"
#include "viewer/text.h"

enum {
  RING_ROWS = 2,
  TABLE_ROWS = 7,
  GUTTER = 6,
  MIN_OUTPUT_WIDTH = 22,
  LABEL_WIDTH = 12,
  MORE_WIDTH = 6,  // "+1,999"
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

struct choices stage_choices(const struct playback *playback, struct position position, int width) {
  return scene_choices(playback, position, width - LABEL_WIDTH - MORE_WIDTH, NUMBER_WIDTH + BRACKETS_WIDTH);
}

static void draw_station(struct pen *pen, const char *name, int colour, bool lit) {
  pen_format(pen, lit ? colour | STYLE_REVERSE | STYLE_BOLD : colour, " %s ", name);
}

static void draw_ring(const struct stage *stage, struct canvas *canvas, struct rect area) {
  const struct step *step = playback_step(stage->playback, stage->position.step);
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

static void draw_source_line(const struct stage *stage, const struct listing *listing, int64_t source,
                             int line, struct pen pen) {
  const struct step *step = playback_step(stage->playback, stage->position.step);
  const struct moment *moment = stage->position.moment;
  struct place code = moment ? moment->place : step->code;
  bool running = code.source == source && line >= code.line && line <= code.last_line;
  bool site = step->site.source == source && line == step->site.line;
  int colour = queue_colour(step->queue);
  pen_format(&pen, site ? STYLE_SITE | STYLE_REVERSE : COLOUR_FAINT, "%3d%s", line, site ? "●" : " ");
  pen_text(&pen, colour | STYLE_BOLD, !running ? "  " : moment ? "▶ " : "┃ ");
  if (line <= listing->count)
    pen_text(&pen, running ? colour | STYLE_BOLD | (moment ? STYLE_REVERSE : 0) : COLOUR_PLAIN,
             listing->lines[line - 1]);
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
  const struct step *step = playback_step(playback, stage->position.step);
  struct place focus = step->code.source ? step->code : step->site;
  if (stage->position.moment) focus = stage->position.moment->place;
  if (!focus.source) focus = (struct place){MIN(playback->listings->len, 1), 1, 1};
  const struct listing *listing = playback_listing(playback, focus);
  canvas_rule(canvas, area, 0, STYLE_BOLD, listing ? listing->name : "no source");
  if (!listing) return 0;
  int height = area.height - 1, last_top = MAX(listing->count - height + 1, 1);
  int home = CLAMP(first_line(step, focus, height), 1, last_top),
      top = CLAMP(home + stage->scroll, 1, last_top);
  bool site_in_view =
      step->site.source == focus.source && step->site.line >= top && step->site.line < top + height;
  bool pinned = step->site.source && !site_in_view && !stage->scroll && !stage->position.moment;
  // The line that scheduled it takes the row at whichever edge is farther from the callback's first line.
  int pinned_row = !pinned ? -1 : focus.line > top + 1 && step->site.line < top ? 0 : height - 1;
  for (int row = 0; row < height; row++) {
    struct pen pen = canvas_pen(canvas, area, row + 1);
    if (row == pinned_row)
      draw_source_line(stage, playback_listing(playback, step->site), step->site.source, (int)step->site.line,
                       pen);
    else if (top + row <= listing->count)
      draw_source_line(stage, listing, focus.source, top + row, pen);
  }
  return top - home;
}

// The last `rows` lines printed up to this position. *fresh is where its own output begins in them.
static char *output_tail(const struct stage *stage, int rows, size_t *fresh) {
  GString *tail = g_string_new(NULL);
  int lines = 0;
  struct position at = stage->position;
  size_t own = at.moment ? playback_printed(stage->playback, at.step, at.moment)
                         : strlen(playback_step(stage->playback, at.step)->output);
  for (size_t i = stage->position.step + 1; i-- > 0 && lines <= rows;) {
    const char *output = playback_step(stage->playback, i)->output;
    const char *end = output + (i == stage->position.step ? own : strlen(output)), *start = end;
    while (start > output && (start[-1] != '\n' || ++lines <= rows)) start--;
    g_string_prepend_len(tail, start, end - start);
  }
  *fresh = tail->len - MIN(own, tail->len);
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

static void draw_stack(const struct stage *stage, struct canvas *canvas, struct rect area) {
  canvas_rule(canvas, area, 0, STYLE_BOLD, "call stack");
  g_auto(GStrv) calls = g_strsplit(stage->position.moment ? stage->position.moment->stack : "", "\n", -1);
  int depth = (int)g_strv_length(calls), rows = area.height - 1;
  if (rows < 1) return;
  struct pen bottom = canvas_pen(canvas, area, rows);
  if (!depth) pen_text(&bottom, COLOUR_FAINT, " (empty)");
  int drawn = depth > rows ? MAX(rows - 1, 1) : depth;
  if (drawn < depth && rows > 1) pen_format(&bottom, COLOUR_FAINT, " and %d more beneath", depth - drawn);
  for (int i = 0; i < drawn; i++) {
    struct pen pen = canvas_pen(canvas, area, 1 + MAX(rows - depth, 0) + i);
    char *line = strrchr(calls[i], ':');
    if (line) pen_right(&pen, COLOUR_FAINT, line);
    if (line) *line = '\0';
    pen_format(&pen, i ? COLOUR_PLAIN : COLOUR_ACCENT | STYLE_BOLD, " %s", calls[i]);
  }
}

static void draw_queue(const struct stage *stage, enum queue queue, const struct waiting *waiting,
                       struct pen pen) {
  const struct step *running = playback_step(stage->playback, stage->position.step);
  pen_text(&pen, STYLE_BOLD, running->queue == queue ? "▶" : " ");
  pen_field(&pen, queue_colour(queue) | STYLE_BOLD, LABEL_WIDTH - 1, queue_name(queue));
  int room = pen_room(&pen) - MORE_WIDTH;
  size_t drawn = 0;
  for (; drawn < waiting->shown; drawn++) {
    const struct step *step = playback_step(stage->playback, waiting->steps[drawn]);
    const char *label = stage->playback->notes[waiting->steps[drawn]].label;
    int number = stage->choices ? choices_number(stage->choices, waiting->steps[drawn]) : 0;
    room -= text_width(label) + (number ? NUMBER_WIDTH : 0) + BRACKETS_WIDTH;
    if (room < 0 && drawn) break;
    int colour = step->housekeeping ? COLOUR_FAINT : queue_colour(queue);
    if (number) pen_format(&pen, STYLE_REVERSE | STYLE_BOLD, " %d ", number);
    pen_text(&pen, COLOUR_FAINT, "[");
    pen_text(&pen, colour | (step->queued_ns >= running->start_ns && !step->housekeeping ? STYLE_BOLD : 0),
             label);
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
  scene_at(stage->playback, stage->position, &scene);
  canvas_rule(canvas, area, 0, STYLE_BOLD,
              stage->position.moment ? "waiting now" : "waiting after this step");
  g_autofree char *held = step_held(playback_step(stage->playback, stage->position.step));
  g_autofree char *time = held && !stage->position.moment ? g_strdup_printf(" it %s ─", held) : NULL;
  struct pen rule = canvas_pen(canvas, area, 0);
  if (time) pen_right(&rule, COLOUR_PLAIN, time);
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
  struct rect side = {area.x + source_width + 1, y, area.width - source_width - 1,
                      stage->lines ? (height + 1) / 2 : 0};
  if (stage->lines) draw_stack(stage, canvas, side);
  draw_output(stage, canvas, (struct rect){side.x, y + side.height, side.width, height - side.height});
  draw_queues(
      stage, canvas,
      (struct rect){area.x, y + height, area.width, MIN(queue_rows, area.y + area.height - y - height)});
  return draw_source(stage, canvas, (struct rect){area.x, y, source_width, height});
}
