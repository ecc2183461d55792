// One stall or finding in full: its stack, the source of the selected frame, and a flame graph of its
// samples.
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"
#include "viewer/screen/views/flame.h"
#include "viewer/screen/views/fold.h"
#include "viewer/screen/views/source.h"

enum { SIDE_BY_SIDE_WIDTH = 120, ADVICE_ROWS = 2, UNCHOSEN = -1 };

static const struct table_column columns[] = {{"FUNCTION", false, 0}, {"PLACE", false, 40}, {0}};

struct stack {
  int64_t episode;  // that is loaded
  int64_t stack;
  int64_t episodes;  // how many the flame graph adds up
  bool unfolded, flame_only;
  int flame_level;
  struct table *frames;  // a row's id is its place in the folded stack, counted from 1
  struct flame *flame;
  struct source_file source;
};

static void *open_stack(void) {
  struct stack *stack = g_new0(struct stack, 1);
  stack->frames = table_new(columns, TABLE_UNSORTED);
  return stack;
}

static void close_stack(void *state) {
  struct stack *stack = state;
  table_free(stack->frames);
  flame_free(stack->flame);
  source_clear(&stack->source);
  g_free(stack);
}

static void add_frame(struct table *table, const struct folded_frame *entry, int64_t id, bool culprit) {
  const struct frame *frame = &entry->frame;
  table_add_row(table, id,
                culprit              ? COLOUR_STALL | STYLE_BOLD
                : frame->application ? COLOUR_PLAIN
                                     : COLOUR_FAINT);
  g_autofree char *function = describe_function(frame);
  g_autofree char *name = entry->hidden ? g_strdup_printf("… %u frames", entry->hidden)
                                        : g_strconcat(function, culprit ? " ◀ culprit" : "", NULL);
  table_add_text(table, name);
  g_autofree char *file = !frame->file || entry->hidden ? NULL
                          : *frame->file == '/' || g_str_has_prefix(frame->file, "file:")
                              ? g_path_get_basename(frame->file)
                              : g_strdup(frame->file);
  g_autofree char *place =
      file && frame->line > 0 ? g_strdup_printf("%s:%d", file, frame->line) : g_strdup(file);
  table_add_text(table, place);
}

// Returns the row to begin at: the culprit's, or else the application's innermost, or 0.
static int64_t list_frames(struct stack *stack, struct trace *trace, const struct frame *culprit) {
  g_autoptr(GArray) frames = fold_stack(trace, stack->stack, !stack->unfolded);
  int64_t culprit_row = 0, own_row = 0;
  table_clear(stack->frames);
  for (guint i = 0; i < frames->len; i++) {
    const struct folded_frame *entry = &g_array_index(frames, struct folded_frame, i);
    if (!culprit_row && !entry->hidden && describe_same_function(&entry->frame, culprit)) culprit_row = i + 1;
    if (!own_row && entry->frame.application) own_row = i + 1;
    add_frame(stack->frames, entry, i + 1, culprit_row == i + 1);
  }
  return culprit_row ? culprit_row : own_row;
}

// The ids of the episode, or of all those of its finding.
static GArray *episodes_of(const struct viewer *viewer) {
  g_autoptr(GArray) findings = viewer->finding ? trace_findings(viewer->trace, ALL_TIME) : NULL;
  for (guint i = 0; findings && i < findings->len; i++) {
    GArray *episodes = g_array_index(findings, struct finding, i).episodes;
    for (guint j = 0; j < episodes->len; j++)
      if (g_array_index(episodes, int64_t, j) == viewer->episode) return g_array_copy(episodes);
  }
  return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int64_t)), &viewer->episode, 1);
}

static void load(void *state, struct viewer *viewer) {
  struct stack *stack = state;
  struct episode episode;
  if (!trace_episode(viewer->trace, viewer->episode, &episode)) episode = (struct episode){0};
  bool same = stack->episode == episode.id && stack->stack == episode.stack;
  stack->episode = episode.id;
  stack->stack = episode.stack;
  const struct frame *culprit = trace_frame(viewer->trace, episode.culprit);
  int64_t first_row = list_frames(stack, viewer->trace, culprit);
  if (!same) table_select(stack->frames, first_row);
  if (!same) stack->flame_level = UNCHOSEN;
  g_autoptr(GArray) episodes = episodes_of(viewer);
  g_autoptr(GArray) samples = trace_samples(viewer->trace, (const int64_t *)episodes->data, episodes->len);
  stack->episodes = episodes->len;
  flame_free(stack->flame);
  stack->flame = flame_new(viewer->trace, samples, culprit, !stack->unfolded);
}

// Returns the rows that it took.
static int draw_summary(const struct stack *stack, const struct viewer *viewer, const struct episode *episode,
                        struct canvas *canvas, struct rect area) {
  const struct loop_status *status = trace_loop(viewer->trace, episode->loop);
  g_autofree char *loop = status ? describe_loop(status) : g_strdup("the pool");
  g_autofree char *title =
      g_strdup_printf("%s%s in %s at %s", stack->episodes > 1 ? "longest " : "", describe_kind(episode->kind),
                      loop, viewer_time(viewer, episode->start_ns, 3).text);
  canvas_rule(canvas, area, 0, episode_colour(episode->kind) | STYLE_BOLD, title);
  struct rect text = {area.x + 1, area.y + 1, area.width - 2, area.height - 1};
  struct pen pen = canvas_pen(canvas, text, 0);
  pen_episode(&pen, episode);
  int row = 1;
  if (episode->running_ns != UNMEASURED) {
    pen = canvas_pen(canvas, text, row++);
    pen_format(&pen, COLOUR_FAINT, "By its samples: running %s, asleep %s, waiting for a CPU %s",
               format_duration(episode->running_ns).text, format_duration(episode->asleep_ns).text,
               format_duration(episode->runnable_ns).text);
  }
  int rows = canvas_paragraph(canvas, (struct rect){text.x, text.y + row, text.width, ADVICE_ROWS},
                              COLOUR_PLAIN, episode->advice);
  return 1 + row + MIN(rows, ADVICE_ROWS);
}

static void draw_flame(struct stack *stack, struct canvas *canvas, struct rect area) {
  int rows = area.height - 1, depth = flame_depth(stack->flame);
  int level = stack->flame_only && stack->flame_level != UNCHOSEN ? stack->flame_level
                                                                  : flame_best_level(stack->flame, rows);
  level = MIN(level, MAX(depth - rows, 0));
  if (stack->flame_only) stack->flame_level = level;
  g_autoptr(GString) title = g_string_new(NULL);
  g_string_printf(title, "flame graph of %s samples", format_count(flame_samples(stack->flame)).text);
  if (stack->episodes > 1)
    g_string_append_printf(title, " from %s stalls", format_count(stack->episodes).text);
  if (depth > rows) g_string_append_printf(title, ", levels %d-%d of %d", level + 1, level + rows, depth);
  canvas_rule(canvas, area, 0, STYLE_BOLD, title->str);
  flame_draw(stack->flame, level, canvas, (struct rect){area.x + 1, area.y + 1, area.width - 2, rows});
}

static void draw_frames(struct stack *stack, const struct viewer *viewer, const struct episode *episode,
                        struct canvas *canvas, struct rect area) {
  struct rect list = area, source = area;
  if (area.width >= SIDE_BY_SIDE_WIDTH || area.height < 14) {
    list.width = area.width >= 100 ? area.width * 2 / 5 : area.width / 3;
    source.x += list.width + 1;
    source.width -= list.width + 1;
  } else {
    list.height = MIN((int)table_row_count(stack->frames) + 2, area.height / 2);
    source.y += list.height;
    source.height -= list.height;
  }
  canvas_rule(canvas, list, 0, STYLE_BOLD, "stack");
  table_draw(stack->frames, canvas, (struct rect){list.x, list.y + 1, list.width, list.height - 1});
  g_autoptr(GArray) frames = fold_stack(viewer->trace, stack->stack, !stack->unfolded);
  int64_t row = table_selected(stack->frames);
  const struct folded_frame *entry =
      row && row <= frames->len ? &g_array_index(frames, struct folded_frame, row - 1) : NULL;
  const struct frame *frame = entry && !entry->hidden ? &entry->frame : NULL,
                     *culprit = trace_frame(viewer->trace, episode->culprit);
  // The culprit's line is the one that most samples were on, which need not be this stack's.
  source_draw(&stack->source, viewer->trace,
              frame && describe_same_function(frame, culprit) ? culprit : frame, canvas, source);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct stack *stack = state;
  struct episode episode;
  if (!trace_episode(viewer->trace, viewer->episode, &episode)) return;
  int rows = draw_summary(stack, viewer, &episode, canvas, area);
  area = (struct rect){area.x, area.y + rows, area.width, area.height - rows};
  if (!table_row_count(stack->frames)) {
    struct pen pen = canvas_pen(canvas, area, 1);
    pen_text(&pen, COLOUR_FAINT, " No stack was sampled.");
    return;
  }
  int flame_rows = stack->flame_only ? area.height : MIN(flame_depth(stack->flame) + 1, area.height * 2 / 5);
  if (!stack->flame_only)
    draw_frames(stack, viewer, &episode, canvas,
                (struct rect){area.x, area.y, area.width, area.height - flame_rows});
  draw_flame(stack, canvas, (struct rect){area.x, area.y + area.height - flame_rows, area.width, flame_rows});
}

static bool act(void *state, struct viewer *viewer, int action) {
  enum { FLAME_PAGE = 10 };
  struct stack *stack = state;
  struct episode episode;
  if (action == ACTION_FOLD) {
    stack->unfolded = !stack->unfolded;
    stack->episode = 0;
    viewer->stale = true;
  } else if (action == ACTION_FLAME) {
    stack->flame_only = !stack->flame_only;
  } else if (action == ACTION_SHOW && trace_episode(viewer->trace, viewer->episode, &episode)) {
    viewer_go_to_episode(viewer, &episode);
    viewer_switch(viewer, VIEW_TIMELINE);
  } else if (action < MOTION_COUNT && stack->flame_only) {
    stack->flame_level =
        motion_apply((enum motion)action, stack->flame_level, flame_depth(stack->flame), FLAME_PAGE);
  } else {
    return viewer_act_on_table(stack->frames, action);
  }
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct stack *stack = state;
  if (mouse.kind != MOUSE_CLICK)
    act(state, viewer, mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP : MOTION_DOWN);
  else if (!stack->flame_only && table_mouse(stack->frames, mouse))
    act(state, viewer, ACTION_FOLD);
}

const struct view stack_view = {"Stack", open_stack, close_stack, load, draw, act, on_mouse, NULL};
