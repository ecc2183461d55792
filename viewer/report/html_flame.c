// The samples of a finding as a flame graph, outermost frame on top.
#include <math.h>

#include "viewer/call_tree.h"
#include "viewer/report/html.h"
#include "viewer/text.h"
#include "viewer/wording.h"

enum { ROW_HEIGHT = 20, MOST_STACKS_DRAWN = 500, DEEPEST_ROW = 100, NARROWEST = 400, ALWAYS_DRAWN = 6 };

struct flame {
  GString *boxes;
  double total;
  guint rows;
};

static struct figure format_samples(double samples) {
  return format_count((int64_t)fmin(samples, 1e15));
}

static void append_box(struct flame *flame, const struct call_node *node, guint row, double before) {
  const struct frame *frame = &node->frame;
  g_autofree char *whole = wording_frame(frame, false), *brief = wording_frame(frame, true);
  const char *class = frame->application ? "own" : frame->kind == FRAME_JS ? "js" : "";
  g_string_append_printf(flame->boxes, "\n<div class='%s' style='top:%upx;left:%.2f%%;width:%.2f%%' title='",
                         class, row * ROW_HEIGHT, 100 * before / flame->total,
                         100 * node->samples / flame->total);
  html_append_text(flame->boxes, whole);
  g_string_append_printf(flame->boxes, ": %s of %s samples'>", format_samples(node->samples).text,
                         format_samples(flame->total).text);
  html_append_text(flame->boxes, brief);
  g_string_append(flame->boxes, "</div>");
  flame->rows = MAX(flame->rows, row + 1);
}

// The runtime's frames that every sample begins with say nothing, and get no row. A node's tag is its height.
static void append_children(struct flame *flame, const struct call_node *parent, guint row, double before) {
  for (const struct call_node *node = parent->first_child; node && row < DEEPEST_ROW; node = node->next) {
    const struct call_node *inner = node->first_child;
    bool drawn = row > 0 || node->samples < flame->total || node->frame.application || !inner ||
                 inner->frame.application || node->tag < ALWAYS_DRAWN;
    if (node->samples > flame->total / NARROWEST) {
      if (drawn) append_box(flame, node, row, before);
      append_children(flame, node, row + drawn, before);
    }
    before += node->samples;
  }
}

void html_append_flame_graph(GString *page, struct trace *trace, const GArray *episodes) {
  g_autoptr(GArray) groups = trace_samples(trace, (const int64_t *)episodes->data, episodes->len);
  g_autoptr(GString) boxes = g_string_new(NULL);
  struct flame flame = {.boxes = boxes};
  struct call_tree tree = call_tree_new();
  size_t drawn = 0;
  EACH (struct sample_group, group, groups) {
    flame.total += (double)group->count;
    if (group->count <= 0 || drawn++ >= MOST_STACKS_DRAWN) continue;
    g_autoptr(GArray) frames = trace_stack(trace, group->stack);
    struct call_node *node = &tree.root;
    for (guint height = frames->len; height > 0; height--)
      node = call_tree_add(&tree, node, &g_array_index(frames, struct frame, height - 1), (int)height,
                           group->count);
  }
  append_children(&flame, &tree.root, 0, 0);
  if (flame.rows > 0)
    g_string_append_printf(page, "<div class=flame style='height:%upx'>%s</div>", flame.rows * ROW_HEIGHT,
                           boxes->str);
  call_tree_clear(&tree);
}
