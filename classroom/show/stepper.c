// Plays a show on the terminal: its pages, its keys, playing by itself, and predictions.
#include "classroom/playback/reasons.h"
#include "classroom/show/answer.h"
#include "classroom/show/stage.h"
#include "viewer/screen/terminal/keys.h"
#include "viewer/screen/terminal/terminal.h"
#include "viewer/text.h"

enum page { PAGE_QUESTION = 1, PAGE_STEP = 2, PAGE_ANSWER = 4 };
// With the page, these say which keys apply.
enum {
  BY_STEP = 8,
  BY_LINE = 16,
  HOUSEKEEPING_SHOWN = 32,
  HOUSEKEEPING_HIDDEN = 64,
  CAN_EDIT = 128,
  CAN_TOP = 256
};
enum action {
  BACK = 1,
  FORWARD,
  FIRST,
  LAST,
  INTO,
  OUT,
  UP,
  DOWN,
  PLAY,
  FASTER,
  SLOWER,
  PREDICT,
  HIDE,
  EDIT,
  TOP,
  NEXT_PART,
  HELP,
  QUIT
};
enum {
  MIN_CAPTION_ROWS = 2,
  MAX_CAPTION_ROWS = 5,
  DEFAULT_PACE_MS = 2000,
  MIN_PACE_MS = 10,
  MAX_PACE_MS = 64000
};

static const struct binding bindings[] = {
    {BACK, .keys = {KEY_LEFT, 'h', KEY_PPAGE}, "step", "back or forward"},
    {FORWARD, .keys = {KEY_RIGHT, 'l', KEY_NPAGE}, "step", "back or forward"},
    {BACK, .keys = {KEY_BACKSPACE}},
    {FORWARD, .keys = {KEY_ENTER}},
    {INTO, .keys = {'i'}, "into", "step into callbacks, line by line, with the call stack", BY_STEP},
    {OUT, .keys = {'o', KEY_ESCAPE}, "out", "step out, and over whole callbacks again", BY_LINE},
    {FIRST, .keys = {KEY_HOME, 'g'}, NULL, "the first or last step of this run"},
    {LAST, .keys = {KEY_END, 'G'}, NULL, "the first or last step of this run"},
    {PREDICT, .keys = {'p'}, "predict", "ask which callback runs next; answer with its number"},
    {HIDE, .keys = {'n'}, "hide Node's", "hide the steps that are Node's own housekeeping",
     HOUSEKEEPING_SHOWN},
    {HIDE, .keys = {'n'}, "show Node's", "show the steps that are Node's own housekeeping",
     HOUSEKEEPING_HIDDEN},
    {EDIT, .keys = {'e'}, "edit", "open the script in $EDITOR, and run it again", CAN_EDIT},
    {TOP, .keys = {'t'}, "top", "watch this server live, in 'loopscope top'", CAN_TOP},
    {NEXT_PART, .keys = {'\t'}, "skip", "skip to a lesson's next run, or to its answer"},
    {PLAY, .keys = {' '}, NULL, "play by itself, or pause"},
    {FASTER, .keys = {'+', '='}, NULL, "play faster or slower", PAGE_STEP},
    {SLOWER, .keys = {'-'}, NULL, "play faster or slower", PAGE_STEP},
    {UP, .keys = {KEY_UP, 'k'}, NULL, "scroll the source or the answer", PAGE_STEP | PAGE_ANSWER},
    {DOWN, .keys = {KEY_DOWN, 'j'}, NULL, "scroll the source or the answer", PAGE_STEP | PAGE_ANSWER},
    {HELP, .keys = {'?'}, "help", "this help"},
    {QUIT, .keys = {'q'}, "quit", "quit"},
    {0},
};

// The last prediction, while the step that answered it is on the screen.
struct verdict {
  const char *picked, *answer;  // labels; NULL when there is no verdict
  bool right;
};

struct stepper {
  const struct show *show;
  struct stepper_options options;
  enum page page;
  size_t run;
  struct position position;
  bool lines;
  int scroll, width;
  bool help;
  bool playing;
  int64_t pace_ms, moved_ms;
  bool predicting, asking;
  struct verdict verdict;
  int right, asked;
};

static int64_t now_ms(void) {
  return g_get_monotonic_time() / 1000;
}

static const struct playback *current_run(const struct stepper *stepper) {
  return stepper->show->runs[stepper->run].playback;
}

static const struct step_notes *current_notes(const struct stepper *stepper) {
  return &current_run(stepper)->notes[stepper->position.step];
}

static unsigned key_context(const struct stepper *stepper) {
  const struct playback *playback = current_run(stepper);
  unsigned context = stepper->page | (stepper->options.can_top ? CAN_TOP : 0);
  if (stepper->show->editable && !playback->native) context |= CAN_EDIT;
  if (stepper->page != PAGE_STEP) return context;
  if (playback->steps->moments->len) context |= stepper->lines ? BY_LINE : BY_STEP;
  if (playback->has_housekeeping)
    context |= stepper->position.hiding ? HOUSEKEEPING_HIDDEN : HOUSEKEEPING_SHOWN;
  return context;
}

// To just after that step.
static void go(struct stepper *stepper, enum page page, size_t run, size_t step) {
  stepper->page = page;
  stepper->run = run;
  stepper->position.step = MIN(step, current_run(stepper)->count - 1);
  stepper->position.moment = NULL;
  stepper->scroll = 0;
  stepper->asking = false;
  stepper->verdict = (struct verdict){0};
  stepper->moved_ms = now_ms();
}

static void go_to_moment(struct stepper *stepper, const struct moment *moment) {
  go(stepper, PAGE_STEP, stepper->run, stepper->position.step);
  stepper->position.moment = moment;
}

// To its first line, when stepping line by line.
static void begin_step(struct stepper *stepper, size_t run, size_t step) {
  go(stepper, PAGE_STEP, run, step);
  if (stepper->lines) stepper->position.moment = current_notes(stepper)->moments;
}

static bool at_last_step(const struct stepper *stepper) {
  return stepper->position.step + 1 == current_run(stepper)->count;
}

static void next_part(struct stepper *stepper) {
  if (stepper->page == PAGE_QUESTION || (stepper->page == PAGE_ANSWER && !stepper->show->question))
    begin_step(stepper, 0, 0);
  else if (stepper->page == PAGE_ANSWER)
    go(stepper, PAGE_QUESTION, 0, 0);
  else if (stepper->run + 1 < stepper->show->run_count)
    begin_step(stepper, stepper->run + 1, 0);
  else
    go(stepper, stepper->show->moral ? PAGE_ANSWER : PAGE_STEP, stepper->run, SIZE_MAX);
}

static void forward(struct stepper *stepper) {
  const struct step_notes *notes = current_notes(stepper);
  const struct moment *moment = stepper->position.moment;
  if (stepper->page == PAGE_ANSWER)
    stepper->scroll += 10;
  else if (moment)
    go_to_moment(stepper, moment + 1 < notes->moments + notes->moment_count ? moment + 1 : NULL);
  else if (stepper->page == PAGE_QUESTION || at_last_step(stepper))
    next_part(stepper);
  else if (stepper->predicting && !stepper->asking)
    stepper->asking = true;
  else
    begin_step(stepper, stepper->run, position_next_step(current_run(stepper), stepper->position));
}

static void back(struct stepper *stepper) {
  const struct step_notes *notes = current_notes(stepper);
  const struct moment *moment = stepper->position.moment;
  if (stepper->page == PAGE_QUESTION) return;
  if (stepper->page == PAGE_ANSWER || stepper->asking)
    go_to_moment(stepper, NULL);
  else if (stepper->lines && moment != notes->moments)
    go_to_moment(stepper, (moment ? moment : notes->moments + notes->moment_count) - 1);
  else if (stepper->position.step)
    go(stepper, PAGE_STEP, stepper->run, position_previous_step(current_run(stepper), stepper->position));
  else if (stepper->run)
    go(stepper, PAGE_STEP, stepper->run - 1, SIZE_MAX);
  else if (stepper->show->question)
    go(stepper, PAGE_QUESTION, 0, 0);
}

static const char *label_of_choice(const struct playback *playback, const struct choices *choices,
                                   int number) {
  return number ? playback->notes[choices->steps[number - 1]].label : "none of these";
}

static void guess(struct stepper *stepper, int number) {
  const struct playback *playback = current_run(stepper);
  struct choices choices = stage_choices(playback, stepper->position, stepper->width);
  if (number > choices.count) return;
  int answer = choices_number(&choices, position_next_step(playback, stepper->position));
  forward(stepper);
  stepper->verdict = (struct verdict){label_of_choice(playback, &choices, number),
                                      label_of_choice(playback, &choices, answer), number == answer};
  stepper->right += number == answer;
  stepper->asked++;
}

static void toggle_housekeeping(struct stepper *stepper) {
  stepper->position.hiding = !stepper->position.hiding;
  if (playback_step(current_run(stepper), stepper->position.step)->housekeeping)
    go(stepper, PAGE_STEP, stepper->run, position_previous_step(current_run(stepper), stepper->position));
}

static void act(struct stepper *stepper, enum action action) {
  switch (action) {
  case BACK:
    return back(stepper);
  case FORWARD:
    return forward(stepper);
  case FIRST:
  case LAST:
    return begin_step(stepper, stepper->run, action == FIRST ? 0 : SIZE_MAX);
  case INTO:
  case OUT:
    stepper->lines = action == INTO;
    return begin_step(stepper, stepper->run, stepper->position.step);
  case HIDE:
    return toggle_housekeeping(stepper);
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
    stepper->asking = stepper->predicting && stepper->page == PAGE_STEP && !stepper->position.moment &&
                      !at_last_step(stepper);
    break;
  default:
    stepper->help = action == HELP;
  }
}

static bool on_key(void *data, int key) {
  struct stepper *stepper = data;
  int action = keys_action(bindings, key_context(stepper), key);
  if (stepper->help) {
    stepper->help = false;
  } else if (stepper->asking && key >= '0' && key <= '9') {
    guess(stepper, key - '0');
  } else if (action == QUIT || action == EDIT || action == TOP) {
    if (action != QUIT)
      *stepper->options.wish = (struct wish){action == EDIT ? WISH_EDIT : WISH_TOP, stepper->run};
    return false;
  } else if (action) {
    act(stepper, (enum action)action);
  }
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
  bool over = stepper->page == PAGE_ANSWER || (!stepper->show->moral && at_last_step(stepper));
  stepper->playing &= !over;
  if (!stepper->playing || stepper->asking) return 0;
  return (unsigned)MAX(stepper->moved_ms + stepper->pace_ms - now_ms(), 1);
}

static void draw_title(const struct stepper *stepper, struct canvas *canvas) {
  canvas_fill(canvas, (struct rect){0, 0, canvas->width, 1}, COLOUR_PLAIN, " ");
  struct pen pen = canvas_pen(canvas, canvas_bounds(canvas), 0);
  const struct playback *playback = current_run(stepper);
  const char *label = stepper->show->runs[stepper->run].label;
  if (stepper->page == PAGE_STEP) {
    g_autoptr(GString) status = g_string_new(NULL);
    if (stepper->playing)
      g_string_append_printf(status, "  ▶ %s", format_duration(stepper->pace_ms * NS_PER_MS).text);
    if (stepper->asked) g_string_append_printf(status, "  %d of %d right", stepper->right, stepper->asked);
    int64_t elapsed_ns =
        playback_step(playback, stepper->position.step)->start_ns - playback_step(playback, 0)->start_ns;
    if (elapsed_ns) g_string_append_printf(status, "  at %s", format_duration(elapsed_ns).text);
    g_string_append_printf(status, "  step %zu of %zu ", stepper->position.step + 1, playback->count);
    pen_right(&pen, STYLE_BOLD, status->str);
  }
  pen_format(&pen, COLOUR_ACCENT | STYLE_BOLD, " %s",
             stepper->page == PAGE_STEP && label ? label : stepper->show->title);
  if (pen_room(&pen) > canvas_text_width(playback->runtime) + 2 && stepper->page == PAGE_STEP)
    pen_format(&pen, COLOUR_FAINT, "  %s", playback->runtime);
}

// What is said under the stage. It begins with `lead`, which stands out. The caller frees both.
static char *caption_of(const struct stepper *stepper, const struct choices *choices, char **lead) {
  const struct playback *playback = current_run(stepper);
  struct position position = stepper->position;
  const struct step_notes *notes = current_notes(stepper);
  if (stepper->asking) {
    *lead = g_strdup("What runs next?");
    return g_strconcat(*lead,
                       choices->count ? " Press its number, or 0 for none of these."
                                      : " No callback waits, so press 0 to see.",
                       NULL);
  }
  if (position.moment) {
    g_autofree char *why = reason_for_moment(position.moment, position.moment == notes->moments);
    *lead = g_strdup_printf("%s:", notes->title);
    return g_strconcat(*lead, " ", why, NULL);
  }
  g_autofree char *why = reason_for_step(playback, position.step);
  size_t hidden = position.step - position_previous_step(playback, position) - (position.step > 0);
  *lead = g_strconcat(notes->title,
                      playback_step(playback, position.step)->housekeeping ? " (Node's own):" : ":", NULL);
  if (hidden) return g_strdup_printf("%s (After %zu of Node's own steps.) %s", *lead, hidden, why);
  return g_strconcat(*lead, " ", why, NULL);
}

// The caller frees it.
static char *verdict_text(const struct verdict *verdict) {
  if (!verdict->picked) return NULL;
  if (verdict->right) return g_strdup_printf("Right! You picked [%s].", verdict->picked);
  return g_strdup_printf("Not that one. You picked [%s], and it was [%s].", verdict->picked, verdict->answer);
}

static void draw_step(struct stepper *stepper, struct canvas *canvas) {
  struct choices choices = stage_choices(current_run(stepper), stepper->position, canvas->width);
  g_autofree char *lead = NULL, *caption = caption_of(stepper, &choices, &lead),
                  *verdict = stepper->asking ? NULL : verdict_text(&stepper->verdict);
  struct rect area = {1, 0, canvas->width - 2, MAX_CAPTION_ROWS};
  int verdict_rows = verdict ? canvas_paragraph(NULL, area, 0, verdict) : 0;
  area.height = CLAMP(canvas_paragraph(NULL, area, 0, caption), MIN_CAPTION_ROWS, MAX_CAPTION_ROWS);
  area.y = canvas->height - 1 - area.height;
  struct stage stage = {current_run(stepper), stepper->position, stepper->lines,
                        stepper->asking ? &choices : NULL, stepper->scroll};
  stepper->scroll = stage_draw(&stage, canvas, (struct rect){0, 1, canvas->width, area.y - verdict_rows - 1});
  if (verdict)
    canvas_paragraph(canvas, (struct rect){area.x, area.y - verdict_rows, area.width, verdict_rows},
                     (stepper->verdict.right ? COLOUR_GOOD : COLOUR_WARNING) | STYLE_BOLD, verdict);
  canvas_paragraph(canvas, area, stepper->asking ? COLOUR_WARNING | STYLE_BOLD : COLOUR_PLAIN, caption);
  canvas_emphasise(canvas, (struct rect){area.x, area.y, MIN(canvas_text_width(lead), area.width), 1},
                   STYLE_BOLD | STYLE_REVERSE);
}

static void draw_question(const struct show *show, struct canvas *canvas) {
  struct rect area = {4, 0, MIN(canvas->width - 8, 72), canvas->height};
  int spare =
      canvas->height - canvas_paragraph(NULL, area, STYLE_BOLD, show->question) - (int)show->run_count;
  area.y = MAX(spare / 3, 1);
  area.y += canvas_paragraph(canvas, area, STYLE_BOLD, show->question) + 1;
  for (size_t i = 0; i < show->run_count && show->runs[i].label; i++) {
    struct pen pen = canvas_pen(canvas, area, (int)i);
    pen_format(&pen, COLOUR_PLAIN, "Run %zu: %s", i + 1, show->runs[i].label);
  }
  area.y += (int)show->run_count + 1;
  canvas_paragraph(canvas, area, COLOUR_WARNING, show->note);
}

// Returns whether there is more below.
static bool draw_answer(struct stepper *stepper, struct canvas *canvas) {
  struct rect area = {1, 0, MIN(canvas->width - 2, 100), 0};
  int furthest = MAX(answer_draw(stepper->show, NULL, area) - (canvas->height - 3), 0);
  stepper->scroll = CLAMP(stepper->scroll, 0, furthest);
  area.y = 2 - stepper->scroll;
  answer_draw(stepper->show, canvas, area);
  return stepper->scroll < furthest;
}

static unsigned draw(void *data, struct canvas *canvas) {
  struct stepper *stepper = data;
  stepper->width = canvas->width;
  unsigned wait_ms = play_on(stepper);
  if (stepper->page == PAGE_QUESTION) draw_question(stepper->show, canvas);
  if (stepper->page == PAGE_STEP) draw_step(stepper, canvas);
  bool more = stepper->page == PAGE_ANSWER && draw_answer(stepper, canvas);
  draw_title(stepper, canvas);
  canvas_fill(canvas, (struct rect){0, canvas->height - 1, canvas->width, 1}, COLOUR_PLAIN, " ");
  struct pen hints = canvas_pen(canvas, canvas_bounds(canvas), canvas->height - 1);
  if (more) pen_right(&hints, COLOUR_WARNING | STYLE_BOLD, " ▼ more ");
  keys_draw_hints(bindings, key_context(stepper), hints);
  if (stepper->help) keys_draw_help(bindings, key_context(stepper), canvas, 0);
  return wait_ms;
}

bool show_play(const struct show *show, struct stepper_options options, GError **error) {
  struct stepper stepper = {show,
                            options,
                            .position.hiding = show->hiding,
                            .lines = show->lines,
                            .playing = options.pace_ns > 0,
                            .predicting = options.predict};
  stepper.pace_ms =
      stepper.playing ? CLAMP(options.pace_ns / NS_PER_MS, MIN_PACE_MS, MAX_PACE_MS) : DEFAULT_PACE_MS;
  begin_step(&stepper, 0, 0);
  if (show->question) go(&stepper, PAGE_QUESTION, 0, 0);
  return terminal_run(&(struct terminal_client){&stepper, draw, on_key, on_mouse}, error);
}
