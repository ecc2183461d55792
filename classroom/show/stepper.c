// Plays a show on the terminal: its pages, its keys, playing by itself, and predictions.
#include "classroom/show/show.h"
#include "classroom/show/stage.h"
#include "viewer/screen/terminal/keys.h"
#include "viewer/screen/terminal/terminal.h"
#include "viewer/text.h"

enum page { PAGE_QUESTION = 1, PAGE_STEP = 2, PAGE_ANSWER = 4 };
enum action {
  BACK = 1,
  FORWARD,
  FIRST,
  LAST,
  UP,
  DOWN,
  PLAY,
  FASTER,
  SLOWER,
  PREDICT,
  NEXT_PART,
  HELP,
  QUIT
};
enum { CAPTION_ROWS = 2, DEFAULT_PACE_MS = 2000, MIN_PACE_MS = 10, MAX_PACE_MS = 64000 };

static const struct binding bindings[] = {
    {BACK, .keys = {KEY_LEFT, 'h', KEY_PPAGE, KEY_BACKSPACE}, "step", "back or forward one step"},
    {FORWARD, .keys = {KEY_RIGHT, 'l', KEY_NPAGE, KEY_ENTER}, "step", "back or forward one step"},
    {FIRST, .keys = {KEY_HOME, 'g'}, NULL, "the first or last step of this run"},
    {LAST, .keys = {KEY_END, 'G'}, NULL, "the first or last step of this run"},
    {PLAY, .keys = {' '}, "play", "play by itself, or pause"},
    {FASTER, .keys = {'+', '='}, "speed", "play faster or slower", PAGE_STEP},
    {SLOWER, .keys = {'-'}, "speed", "play faster or slower", PAGE_STEP},
    {PREDICT, .keys = {'p'}, "predict", "ask which callback runs next; answer with its number"},
    {NEXT_PART, .keys = {'\t'}, "skip", "skip to a lesson's next run, or to its answer"},
    {UP, .keys = {KEY_UP, 'k'}, "scroll", "scroll the source or the answer", PAGE_STEP | PAGE_ANSWER},
    {DOWN, .keys = {KEY_DOWN, 'j'}, "scroll", "scroll the source or the answer", PAGE_STEP | PAGE_ANSWER},
    {HELP, .keys = {'?'}, "help", "this help"},
    {QUIT, .keys = {'q'}, "quit", "quit"},
    {0},
};

enum verdict { VERDICT_NONE, VERDICT_RIGHT, VERDICT_WRONG };

struct stepper {
  const struct show *show;
  enum page page;
  size_t run, index;
  int scroll;
  bool help;
  bool playing;
  int64_t pace_ms, moved_ms;
  bool predicting, asking;
  enum verdict verdict;
  int right, asked;
};

static int64_t now_ms(void) {
  return g_get_monotonic_time() / 1000;
}

static const struct playback *playing(const struct stepper *stepper) {
  return stepper->show->runs[stepper->run].playback;
}

static void go(struct stepper *stepper, enum page page, size_t run, size_t index) {
  stepper->page = page;
  stepper->run = run;
  stepper->index = MIN(index, playing(stepper)->count - 1);
  stepper->scroll = 0;
  stepper->asking = false;
  stepper->verdict = VERDICT_NONE;
  stepper->moved_ms = now_ms();
}

static bool at_last_step(const struct stepper *stepper) {
  return stepper->index + 1 == playing(stepper)->count;
}

static void next_part(struct stepper *stepper) {
  if (stepper->page == PAGE_QUESTION)
    go(stepper, PAGE_STEP, 0, 0);
  else if (stepper->page == PAGE_ANSWER)
    go(stepper, PAGE_QUESTION, 0, 0);
  else if (stepper->run + 1 < stepper->show->run_count)
    go(stepper, PAGE_STEP, stepper->run + 1, 0);
  else
    go(stepper, stepper->show->question ? PAGE_ANSWER : PAGE_STEP, stepper->run, SIZE_MAX);
}

static void forward(struct stepper *stepper) {
  if (stepper->page == PAGE_ANSWER)
    stepper->scroll += 10;
  else if (stepper->page == PAGE_QUESTION || at_last_step(stepper))
    next_part(stepper);
  else if (stepper->predicting && !stepper->asking)
    stepper->asking = true;
  else
    go(stepper, PAGE_STEP, stepper->run, stepper->index + 1);
}

static void back(struct stepper *stepper) {
  if (stepper->page == PAGE_QUESTION) return;
  if (stepper->page == PAGE_ANSWER || stepper->asking)
    go(stepper, PAGE_STEP, stepper->run, stepper->index);
  else if (stepper->index)
    go(stepper, PAGE_STEP, stepper->run, stepper->index - 1);
  else if (stepper->run)
    go(stepper, PAGE_STEP, stepper->run - 1, SIZE_MAX);
  else if (stepper->show->question)
    go(stepper, PAGE_QUESTION, 0, 0);
}

// 0 stands for any step that has no number.
static void guess(struct stepper *stepper, int number) {
  struct choices choices = stage_choices(playing(stepper), stepper->index);
  if (number > choices.count) return;
  int answer = 0;
  for (int i = 0; i < choices.count; i++)
    if (choices.steps[i] == stepper->index + 1) answer = i + 1;
  forward(stepper);
  stepper->verdict = number == answer ? VERDICT_RIGHT : VERDICT_WRONG;
  stepper->right += number == answer;
  stepper->asked++;
}

static void act(struct stepper *stepper, enum action action) {
  switch (action) {
  case BACK:
    return back(stepper);
  case FORWARD:
    return forward(stepper);
  case FIRST:
  case LAST:
    return go(stepper, PAGE_STEP, stepper->run, action == FIRST ? 0 : SIZE_MAX);
  case NEXT_PART:
    return next_part(stepper);
  case UP:
  case DOWN:
    stepper->scroll += action == UP ? -1 : 1;
    break;
  case PLAY:
    stepper->playing = !stepper->playing;
    stepper->moved_ms = now_ms() - stepper->pace_ms;
    break;
  case FASTER:
  case SLOWER:
    stepper->pace_ms =
        CLAMP(action == FASTER ? stepper->pace_ms / 2 : stepper->pace_ms * 2, MIN_PACE_MS, MAX_PACE_MS);
    break;
  case PREDICT:
    stepper->predicting = !stepper->predicting;
    stepper->asking = stepper->predicting && stepper->page == PAGE_STEP && !at_last_step(stepper);
    break;
  default:
    stepper->help = action == HELP;
  }
}

static bool on_key(void *data, int key) {
  struct stepper *stepper = data;
  int action = keys_action(bindings, stepper->page, key);
  if (stepper->help)
    stepper->help = false;
  else if (stepper->asking && key >= '0' && key <= '9')
    guess(stepper, key - '0');
  else if (action == QUIT)
    return false;
  else if (action)
    act(stepper, (enum action)action);
  return true;
}

static bool on_mouse(void *data, struct mouse mouse) {
  if (mouse.kind != MOUSE_CLICK) act(data, mouse.kind == MOUSE_WHEEL_UP ? UP : DOWN);
  return true;
}

// Returns how long until the next step is due, or 0 if none is.
static unsigned play_on(struct stepper *stepper) {
  if (stepper->playing && !stepper->asking && now_ms() - stepper->moved_ms >= stepper->pace_ms)
    forward(stepper);
  bool over = stepper->page == PAGE_ANSWER || (!stepper->show->question && at_last_step(stepper));
  stepper->playing &= !over;
  if (!stepper->playing || stepper->asking) return 0;
  return (unsigned)MAX(stepper->moved_ms + stepper->pace_ms - now_ms(), 1);
}

static void draw_title(const struct stepper *stepper, struct canvas *canvas) {
  canvas_fill(canvas, (struct rect){0, 0, canvas->width, 1}, COLOUR_PLAIN, " ");
  struct pen pen = canvas_pen(canvas, canvas_bounds(canvas), 0);
  const struct playback *playback = playing(stepper);
  const char *label = stepper->show->runs[stepper->run].label;
  if (stepper->page == PAGE_STEP) {
    g_autoptr(GString) status = g_string_new(NULL);
    if (stepper->playing)
      g_string_append_printf(status, "  ▶ %s", format_duration(stepper->pace_ms * NS_PER_MS).text);
    if (stepper->asked) g_string_append_printf(status, "  %d of %d right", stepper->right, stepper->asked);
    int64_t elapsed_ns =
        playback_step(playback, stepper->index)->start_ns - playback_step(playback, 0)->start_ns;
    if (elapsed_ns) g_string_append_printf(status, "  at %s", format_duration(elapsed_ns).text);
    g_string_append_printf(status, "  step %zu of %zu ", stepper->index + 1, playback->count);
    pen_right(&pen, STYLE_BOLD, status->str);
  }
  pen_format(&pen, COLOUR_ACCENT | STYLE_BOLD, " %s",
             stepper->page == PAGE_STEP && label ? label : stepper->show->title);
  if (pen_room(&pen) > canvas_text_width(playback->runtime) + 2 && stepper->page == PAGE_STEP)
    pen_format(&pen, COLOUR_FAINT, "  %s", playback->runtime);
}

static void draw_caption(const struct stepper *stepper, const struct choices *choices, struct canvas *canvas,
                         struct rect area) {
  if (stepper->asking) {
    const char *question = choices->count
                               ? "Which callback runs next? Press its number, or 0 for none of them."
                               : "Nothing is shown waiting. What comes next? Press 0 to see.";
    canvas_paragraph(canvas, area, COLOUR_WARNING | STYLE_BOLD, question);
    return;
  }
  static const char *const verdicts[] = {"", "Right! ", "Not that one. "};
  const struct step *step = playback_step(playing(stepper), stepper->index);
  g_autofree char *why = playback_why(playing(stepper), stepper->index);
  g_autofree char *lead = g_strconcat(verdicts[stepper->verdict], step_title(step), ":", NULL);
  g_autofree char *caption = g_strconcat(lead, " ", why, NULL);
  canvas_paragraph(canvas, area, COLOUR_PLAIN, caption);
  canvas_emphasise(canvas, (struct rect){area.x, area.y, canvas_text_width(lead), 1},
                   STYLE_BOLD | STYLE_REVERSE);
}

static void draw_step(struct stepper *stepper, struct canvas *canvas) {
  struct choices choices = stage_choices(playing(stepper), stepper->index);
  struct stage stage = {playing(stepper), stepper->index, stepper->asking ? &choices : NULL, stepper->scroll};
  int caption_y = canvas->height - 1 - CAPTION_ROWS;
  stepper->scroll = stage_draw(&stage, canvas, (struct rect){0, 1, canvas->width, caption_y - 1});
  draw_caption(stepper, &choices, canvas, (struct rect){1, caption_y, canvas->width - 2, CAPTION_ROWS});
}

static void draw_question(const struct show *show, struct canvas *canvas) {
  struct rect area = {4, canvas->height / 4, MIN(canvas->width - 8, 72), canvas->height};
  area.y += canvas_paragraph(canvas, area, STYLE_BOLD, show->question) + 1;
  for (size_t i = 0; i < show->run_count; i++) {
    struct pen pen = canvas_pen(canvas, area, (int)i);
    pen_format(&pen, COLOUR_PLAIN, "Run %zu: %s", i + 1, show->runs[i].label);
  }
  area.y += (int)show->run_count + 1;
  canvas_paragraph(canvas, area, COLOUR_WARNING, show->note);
}

// Returns whether there is more below.
static bool draw_answer(struct stepper *stepper, struct canvas *canvas) {
  struct rect area = {1, 0, MIN(canvas->width - 2, 100), 0};
  int furthest = MAX(show_draw_answer(stepper->show, NULL, area) - (canvas->height - 3), 0);
  stepper->scroll = CLAMP(stepper->scroll, 0, furthest);
  area.y = 2 - stepper->scroll;
  show_draw_answer(stepper->show, canvas, area);
  return stepper->scroll < furthest;
}

static unsigned draw(void *data, struct canvas *canvas) {
  struct stepper *stepper = data;
  unsigned wait_ms = play_on(stepper);
  if (stepper->page == PAGE_QUESTION) draw_question(stepper->show, canvas);
  if (stepper->page == PAGE_STEP) draw_step(stepper, canvas);
  bool more = stepper->page == PAGE_ANSWER && draw_answer(stepper, canvas);
  draw_title(stepper, canvas);
  canvas_fill(canvas, (struct rect){0, canvas->height - 1, canvas->width, 1}, COLOUR_PLAIN, " ");
  struct pen hints = canvas_pen(canvas, canvas_bounds(canvas), canvas->height - 1);
  if (more) pen_right(&hints, COLOUR_WARNING | STYLE_BOLD, " ▼ more ");
  keys_draw_hints(bindings, stepper->page, hints);
  if (stepper->help) keys_draw_help(bindings, stepper->page, canvas, 0);
  return wait_ms;
}

bool show_play(const struct show *show, struct stepper_options options, GError **error) {
  struct stepper stepper = {show, .playing = options.pace_ns > 0, .predicting = options.predict};
  stepper.pace_ms =
      stepper.playing ? CLAMP(options.pace_ns / NS_PER_MS, MIN_PACE_MS, MAX_PACE_MS) : DEFAULT_PACE_MS;
  go(&stepper, show->question ? PAGE_QUESTION : PAGE_STEP, 0, 0);
  return terminal_run(&(struct terminal_client){&stepper, draw, on_key, on_mouse}, error);
}
