#include "viewer/screen/views/flame.h"

#include <math.h>

#include "viewer/call_tree.h"
#include "viewer/screen/describe.h"
#include "viewer/screen/views/fold.h"
#include "viewer/text.h"

// The samples come largest first, and the stacks past these are too thin to draw.
enum { MOST_STACKS = 1000, DEEPEST = 256 };

// A node's tag is its colour.
struct flame {
  struct call_tree tree;
  int depth;
};

static int colour_of(const struct folded_frame *entry, const struct frame *culprit) {
  const struct frame *frame = &entry->frame;
  if (describe_same_function(frame, culprit)) return COLOUR_STALL;
  return frame->application ? COLOUR_WARNING : entry->hidden ? COLOUR_FAINT : COLOUR_DEPTH;
}

static struct call_node *add(struct flame *flame, struct call_node *parent, const struct folded_frame *entry,
                             const struct frame *culprit, int64_t samples) {
  g_autofree char *function = describe_function(&entry->frame);
  struct frame shown = {.function = entry->hidden ? "(folded)" : function,
                        .file = entry->hidden ? NULL : entry->frame.file};
  return call_tree_add(&flame->tree, parent, &shown, colour_of(entry, culprit), samples);
}

struct flame *flame_new(struct trace *trace, const GArray *samples, const struct frame *culprit, bool fold) {
  struct flame *flame = g_new0(struct flame, 1);
  flame->tree = call_tree_new();
  for (guint i = 0; i < samples->len; i++) {
    const struct sample_group *group = &g_array_index(samples, struct sample_group, i);
    if (group->count <= 0) continue;
    flame->tree.root.samples += (double)group->count;
    if (i >= MOST_STACKS) continue;
    g_autoptr(GArray) stack = fold_stack(trace, group->stack, fold);
    int depth = (int)MIN(stack->len, DEEPEST);
    flame->depth = MAX(flame->depth, depth);
    for (struct call_node *box = &flame->tree.root; depth-- > 0;)
      box = add(flame, box, &g_array_index(stack, struct folded_frame, depth), culprit, group->count);
  }
  return flame;
}

void flame_free(struct flame *flame) {
  if (!flame) return;
  call_tree_clear(&flame->tree);
  g_free(flame);
}

int64_t flame_samples(const struct flame *flame) {
  return (int64_t)fmin(flame->tree.root.samples, 1e15);
}

int flame_depth(const struct flame *flame) {
  return flame->depth;
}

// Shows the inner end of the most frequent stack, unless that would hide the culprit.
int flame_best_level(const struct flame *flame, int rows) {
  int depth = 0, culprit_level = DEEPEST;
  for (const struct call_node *box = flame->tree.root.first_child; box; box = box->first_child, depth++)
    if (box->tag == COLOUR_STALL) culprit_level = depth;
  return CLAMP(depth - rows, 0, culprit_level);
}

static void draw_box(const struct flame *flame, const struct call_node *box, struct canvas *canvas,
                     struct rect area) {
  int style = box->tag | STYLE_REVERSE | (box->tag == COLOUR_STALL ? STYLE_BOLD : 0);
  canvas_fill(canvas, area, style, " ");
  struct pen pen = canvas_pen(canvas, area, 0);
  pen_text(&pen, style, "▏");
  pen_text(&pen, style, box->frame.function);
  struct figure share = format_percent(box->samples / flame->tree.root.samples);
  if (pen_room(&pen) > canvas_text_width(share.text)) pen_format(&pen, style, " %s", share.text);
}

// `before` is the number of samples left of the parent.
static void draw_children(const struct flame *flame, const struct call_node *parent, double before, int row,
                          struct canvas *canvas, struct rect area) {
  double scale = area.width / flame->tree.root.samples;
  for (const struct call_node *box = parent->first_child; box && row < area.height; box = box->next) {
    int left = (int)lround(before * scale), right = (int)lround((before + box->samples) * scale);
    if (right > left && row >= 0)
      draw_box(flame, box, canvas, (struct rect){area.x + left, area.y + row, right - left, 1});
    if (right > left) draw_children(flame, box, before, row + 1, canvas, area);
    before += box->samples;
  }
}

void flame_draw(const struct flame *flame, int first_level, struct canvas *canvas, struct rect area) {
  if (flame->tree.root.first_child) draw_children(flame, &flame->tree.root, 0, -first_level, canvas, area);
}
