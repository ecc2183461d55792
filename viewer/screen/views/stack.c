// One stall or finding in full: its stack, the source of the selected frame, and a flame graph of its
// samples.
#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"
#include "viewer/screen/views/flame.h"
#include "viewer/screen/views/source.h"

enum { SIDE_BY_SIDE_WIDTH = 120, ADVICE_ROWS = 2 };

static const struct table_column columns[] = {{"FUNCTION", false, 0}, {"PLACE", false, 40}, {0}};

struct stack_state {
  int64_t episode;  // that is loaded
  int64_t stack;
  int64_t episodes;  // how many the flame graph adds up
  bool unfolded, flame_only;
  int flame_level;
  struct table *frames;  // a row's id is its place in the folded stack, counted from 1
  const char *remark;    // on the stack as a whole, or NULL
  struct flame *flame;
  struct shown_source source;
};

static void *open_stack(void) {
  struct stack_state *stack = g_new0(struct stack_state, 1);
  stack->frames = table_new(columns, TABLE_UNSORTED);
  return stack;
}

static void close_stack(void *state) {
  struct stack_state *stack = state;
  table_free(stack->frames);
  flame_free(stack->flame);
  source_clear(&stack->source);
  g_free(stack);
}

static GArray *rows_of(const struct stack_state *stack, struct trace *trace) {
  return folding_rows(trace, stack->stack, stack->unfolded ? FOLD_NOTHING : FOLD_LIBRARIES);
}

static void add_frame(struct table *table, const struct stack_row *row, int64_t id, bool culprit) {
  const struct frame *frame = &row->frame;
  table_add_row(table, id,
                culprit              ? COLOUR_STALL | STYLE_BOLD
                : frame->application ? COLOUR_PLAIN
                                     : COLOUR_FAINT);
  g_autofree char *function = row->folded ? g_strdup_printf("(%s)", format_counted(row->folded, "frame").text)
                                          : wording_function(frame);
  g_autofree char *name = g_strconcat(function, frame->awaiting && !row->folded ? " (awaiting)" : "",
                                      culprit ? " ◀ culprit" : "", NULL);
  table_add_text(table, name);
  g_autofree char *source = row->folded ? NULL : wording_source(frame, true);
  g_autofree char *place = frame->package ? g_strconcat(frame->package, " ", source, NULL) : g_strdup(source);
  table_add_text(table, place);
}

// Returns the row to begin at: the culprit's, or else the application's innermost, or 0.
static int64_t list_frames(struct stack_state *stack, struct trace *trace, const struct frame *culprit) {
  g_autoptr(GArray) frames = rows_of(stack, trace);
  int64_t culprit_row = 0, own_row = 0;
  table_clear(stack->frames);
  stack->remark = folding_remark(frames);
  for (guint i = 0; i < frames->len; i++) {
    const struct stack_row *entry = &g_array_index(frames, struct stack_row, i);
    if (!culprit_row && !entry->folded && frames_share_function(&entry->frame, culprit)) culprit_row = i + 1;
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
  struct stack_state *stack = state;
  struct episode episode;
  if (!trace_episode(viewer->trace, viewer->episode, &episode)) episode = (struct episode){0};
  bool same = stack->episode == episode.id && stack->stack == episode.stack;
  stack->episode = episode.id;
  stack->stack = episode.stack;
  const struct frame *culprit = trace_frame(viewer->trace, episode.culprit);
  int64_t first_row = list_frames(stack, viewer->trace, culprit);
  if (!same) table_select(stack->frames, first_row);
  if (!same) stack->flame_level = FLAME_BEST_LEVEL;
  g_autoptr(GArray) episodes = episodes_of(viewer);
  g_autoptr(GArray) samples = trace_samples(viewer->trace, (const int64_t *)episodes->data, episodes->len);
  stack->episodes = episodes->len;
  flame_free(stack->flame);
  stack->flame = flame_new();
  EACH (struct sample_group, group, samples)
    flame_add(stack->flame, viewer->trace, group->stack, stack->unfolded ? FOLD_NOTHING : FOLD_LIBRARIES,
              group->count);
  flame_mark(stack->flame, culprit, COLOUR_STALL);
}

// Takes its rows from the top of `area`.
static void draw_summary(const struct stack_state *stack, const struct viewer *viewer,
                         const struct episode *episode, struct canvas *canvas, struct rect *area) {
  struct trace *trace = viewer->trace;
  g_autofree char *loop = wording_place(trace, episode);
  g_autofree char *title =
      g_strdup_printf("%s%s in %s at %s", stack->episodes > 1 ? "longest " : "", wording_kind(episode->kind),
                      loop, viewer_time(viewer, episode->start_ns, 3).text);
  canvas_rule(canvas, *area, 0, episode_colour(episode->kind) | STYLE_BOLD, title);
  struct pen pen = canvas_pen(canvas, *area, 1);
  pen.x++, pen.end--;
  pen_episode(&pen, trace, episode);
  area->y += 2, area->height -= 2;
  g_autofree char *circumstances = describe_circumstances(trace, episode),
                  *parts = describe_parts(trace, episode);
  g_autoptr(GString) text = g_string_new(circumstances);
  append_sentence(text, parts);
  draw_paragraph(canvas, area, 2, COLOUR_PLAIN, text->str);
  if (episode->running_ns != UNMEASURED) {
    g_string_printf(text, "By its samples: running %s, asleep %s, waiting for a CPU %s",
                    format_duration(episode->running_ns).text, format_duration(episode->asleep_ns).text,
                    format_duration(episode->runnable_ns).text);
    draw_paragraph(canvas, area, 1, COLOUR_FAINT, text->str);
  }
  draw_paragraph(canvas, area, ADVICE_ROWS, COLOUR_PLAIN, episode->advice);
  draw_paragraph(canvas, area, 1, COLOUR_WARNING, stack->remark);
}

static void draw_flame(struct stack_state *stack, const struct episode *episode, struct canvas *canvas,
                       struct rect area) {
  g_autofree char *episodes = wording_count(episode->kind, stack->episodes);
  g_autofree char *title =
      g_strconcat("flame graph of ", format_counted(flame_weight(stack->flame), "sample").text,
                  stack->episodes > 1 ? " from " : NULL, episodes, NULL);
  flame_draw(stack->flame, title, stack->flame_only ? &stack->flame_level : NULL, canvas, area);
}

static void draw_frames(struct stack_state *stack, const struct viewer *viewer, const struct episode *episode,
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
  g_autoptr(GArray) frames = rows_of(stack, viewer->trace);
  int64_t row = table_selected(stack->frames);
  const struct stack_row *entry =
      row && row <= frames->len ? &g_array_index(frames, struct stack_row, row - 1) : NULL;
  const struct frame *frame = entry && !entry->folded ? &entry->frame : NULL,
                     *culprit = trace_frame(viewer->trace, episode->culprit);
  // The culprit's line is the one that most samples were on, which need not be this stack's.
  source_draw(&stack->source, viewer->trace, frame && frames_share_function(frame, culprit) ? culprit : frame,
              canvas, source);
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct stack_state *stack = state;
  struct episode episode;
  if (!trace_episode(viewer->trace, viewer->episode, &episode)) return;
  draw_summary(stack, viewer, &episode, canvas, &area);
  if (!table_row_count(stack->frames)) {
    struct pen pen = canvas_pen(canvas, area, 1);
    pen_text(&pen, COLOUR_FAINT, " No stack was sampled.");
    return;
  }
  int flame_rows = stack->flame_only ? area.height : MIN(flame_depth(stack->flame) + 1, area.height * 2 / 5);
  if (!stack->flame_only)
    draw_frames(stack, viewer, &episode, canvas,
                (struct rect){area.x, area.y, area.width, area.height - flame_rows});
  draw_flame(stack, &episode, canvas,
             (struct rect){area.x, area.y + area.height - flame_rows, area.width, flame_rows});
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct stack_state *stack = state;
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
    flame_scroll(&stack->flame_level, stack->flame, action);
  } else {
    return viewer_act_on_table(stack->frames, action);
  }
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct stack_state *stack = state;
  if (mouse.kind != MOUSE_CLICK)
    act(state, viewer, mouse.kind == MOUSE_WHEEL_UP ? MOTION_UP : MOTION_DOWN);
  else if (!stack->flame_only && table_mouse(stack->frames, mouse))
    act(state, viewer, ACTION_FOLD);
}

const struct view stack_view = {"Stack", open_stack, close_stack, load, draw, act, on_mouse, NULL};
