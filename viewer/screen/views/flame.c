#include "viewer/screen/views/flame.h"

#include <math.h>

#include "viewer/screen/describe.h"
#include "viewer/text.h"

enum { MOST_STACKS = 20000, PAGE_LEVELS = 10 };

// A node's tag is the colour that it was marked with, or 0.
struct flame {
  struct call_tree tree;
  int stacks;
  bool sorted;
};

struct flame *flame_new(void) {
  struct flame *flame = g_new0(struct flame, 1);
  flame->tree = call_tree_new();
  return flame;
}

void flame_free(struct flame *flame) {
  if (!flame) return;
  call_tree_clear(&flame->tree);
  g_free(flame);
}

void flame_add(struct flame *flame, struct trace *trace, int64_t stack, enum folding folding,
               int64_t weight) {
  call_tree_add_stack(&flame->tree, trace, flame->stacks++ < MOST_STACKS ? stack : 0, folding, weight);
}

static void graft(struct call_tree *tree, struct call_node *parent, const struct call_node *node, int depth) {
  struct call_node *copy = call_tree_add(tree, parent, &node->frame, 0, 0);
  copy->samples += node->samples;
  copy->folded = node->folded;
  tree->depth = MAX(tree->depth, depth);
  for (const struct call_node *child = node->first_child; child; child = child->next)
    graft(tree, copy, child, depth + 1);
}

static void graft_calls_of(struct call_tree *tree, const struct call_node *parent,
                           const struct frame *function) {
  for (const struct call_node *node = parent->first_child; node; node = node->next) {
    if (!frames_share_function(&node->frame, function)) {
      graft_calls_of(tree, node, function);
      continue;
    }
    tree->root.samples += node->samples;
    graft(tree, &tree->root, node, 1);
  }
}

void flame_focus(struct flame *flame, const struct frame *function) {
  struct call_tree whole = flame->tree;
  flame->tree = call_tree_new();
  graft_calls_of(&flame->tree, &whole.root, function);
  call_tree_clear(&whole);
}

void flame_mark(struct flame *flame, const struct frame *function, int colour) {
  if (!flame->sorted) call_tree_sort(&flame->tree);
  flame->sorted = true;
  for (guint i = 0; i < flame->tree.nodes->len; i++) {
    struct call_node *node = flame->tree.nodes->pdata[i];
    node->tag = frames_share_function(&node->frame, function) ? colour : 0;
  }
}

int64_t flame_weight(const struct flame *flame) {
  return (int64_t)fmin(flame->tree.root.samples, 1e18);
}

int flame_depth(const struct flame *flame) {
  return flame->tree.depth;
}

void flame_scroll(int *first_level, const struct flame *flame, int motion) {
  *first_level = motion_apply((enum motion)motion, MAX(*first_level, 0), flame_depth(flame), PAGE_LEVELS);
}

// The level of the widest box that is marked.
static void find_mark(const struct call_node *parent, int level, double *widest, int *found) {
  for (const struct call_node *box = parent->first_child; box && box->samples > *widest; box = box->next) {
    if (box->tag) *widest = box->samples, *found = level;
    find_mark(box, level + 1, widest, found);
  }
}

// Shows the inner end of the heaviest stack, unless that would hide what is marked. With no mark, the top.
static int best_level(const struct flame *flame, int rows) {
  int depth = 0, marked = -1;
  double widest = 0;
  for (const struct call_node *box = flame->tree.root.first_child; box; box = box->first_child) depth++;
  find_mark(&flame->tree.root, 0, &widest, &marked);
  return MAX(marked < 0 ? 0 : CLAMP(depth - rows, marked - rows + 2, marked), 0);
}

static void draw_box(const struct flame *flame, const struct call_node *box, struct canvas *canvas,
                     struct rect area) {
  int style = box->tag                 ? box->tag | STYLE_BOLD
              : box->frame.application ? COLOUR_WARNING
              : box->folded            ? COLOUR_FAINT
                                       : COLOUR_DEPTH;
  style |= STYLE_REVERSE;
  canvas_fill(canvas, area, style, " ");
  struct pen pen = canvas_pen(canvas, area, 0);
  g_autofree char *function = wording_function(&box->frame);
  pen_text(&pen, style, "▏");
  pen_text(&pen, style, function);
  struct figure share = format_percent(box->samples / flame->tree.root.samples);
  if (pen_room(&pen) > canvas_text_width(share.text)) pen_format(&pen, style, " %s", share.text);
  g_autofree char *source = wording_source(&box->frame, true);
  const char *place = box->frame.application ? source : box->frame.package;
  if (place && pen_room(&pen) > canvas_text_width(place) + 2)
    pen_format(&pen, style & ~STYLE_BOLD, "  %s", place);
}

// `before` is the weight left of the parent.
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

void flame_draw(const struct flame *flame, const char *title, int *first_level, struct canvas *canvas,
                struct rect area) {
  int rows = area.height - 1, depth = flame_depth(flame);
  if (rows < 1) return;
  int level = first_level && *first_level != FLAME_BEST_LEVEL ? *first_level : best_level(flame, rows);
  level = MIN(level, MAX(depth - rows, 0));
  if (first_level) *first_level = level;
  g_autoptr(GString) text = g_string_new(title);
  if (depth > rows) g_string_append_printf(text, ", levels %d-%d of %d", level + 1, level + rows, depth);
  if (flame->stacks > MOST_STACKS) g_string_append(text, "; the rarest stacks are left blank");
  canvas_rule(canvas, area, 0, STYLE_BOLD, text->str);
  if (flame->tree.root.first_child)
    draw_children(flame, &flame->tree.root, 0, -level, canvas,
                  (struct rect){area.x + 1, area.y + 1, area.width - 2, rows});
}
