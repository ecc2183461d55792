// A call tree as a flame graph, outermost frame on top.
#include <math.h>

#include "viewer/report/html/html.h"
#include "viewer/wording.h"

// A label's part is at most as long as a phone's line, since one that does not fit is not shown.
enum { DEEPEST_ROW = 80, MOST_BOXES = 3000, NARROWEST = 500, LONGEST_LABEL = 40 };

struct flame {
  GString *page;
  struct figure (*format)(int64_t weight);
  double total, least;
};

// A C++ name begins with its namespaces, so the end is what is kept.
static void append_label(GString *page, const char *safe) {
  glong excess = g_utf8_strlen(safe, -1) - LONGEST_LABEL;
  if (!*safe) return;
  html_element(page, excess > 0 ? "<span>…" : "<span>", g_utf8_offset_to_pointer(safe, MAX(excess, 0)),
               "</span>");
}

static void append_box(const struct flame *flame, const struct call_node *node) {
  const struct frame *frame = &node->frame;
  g_autofree char *whole = wording_frame(frame, false), *function = wording_function(frame),
                  *source = wording_source(frame, true);
  struct figure share = format_percent(node->samples / flame->total);
  g_string_append_printf(flame->page, "<div class='box%s%s' ",
                         frame->application ? " own"
                         : frame->package   ? " package"
                                            : "",
                         frame->awaiting ? " awaiting" : "");
  html_element_taking(flame->page, "title='",
                      g_strdup_printf("%s%s: %s, %s", whole, frame->awaiting ? " (awaiting)" : "", share.text,
                                      flame->format((int64_t)fmin(node->samples, 0x1p62)).text),
                      "'>");
  append_label(flame->page, function);
  append_label(flame->page, source);
  if (!frame->application && frame->package) append_label(flame->page, frame->package);
  append_label(flame->page, share.text);
  g_string_append(flame->page, "</div>");
}

// Widths are rounded down, so that a row's calls never add up to more than their caller.
static void append_calls(const struct flame *flame, const struct call_node *caller, int row) {
  for (const struct call_node *node = caller->first_child; node && node->samples >= flame->least;
       node = node->next) {
    g_string_append_printf(flame->page, "\n<div class=call style='width:%.2f%%'>",
                           floor(10000 * node->samples / caller->samples) / 100);
    append_box(flame, node);
    if (row + 1 < DEEPEST_ROW) append_calls(flame, node, row + 1);
    g_string_append(flame->page, "</div>");
  }
}

static guint count_boxes(const struct call_tree *tree, double least) {
  guint count = 0;
  for (guint i = 0; i < tree->nodes->len; i++)
    count += ((struct call_node *)tree->nodes->pdata[i])->samples >= least;
  return count;
}

void html_flame_graph(GString *page, struct call_tree *tree, struct figure (*format)(int64_t weight)) {
  if (!tree->root.first_child) return;
  struct flame flame = {page, format, tree->root.samples, tree->root.samples / NARROWEST};
  while (count_boxes(tree, flame.least) > MOST_BOXES) flame.least *= 2;
  call_tree_sort(tree);
  g_string_append(page,
                  "<p class=key><span><i class=own></i>application</span> "
                  "<span><i class=package></i>package</span> <span><i class=runtime></i>runtime</span> "
                  "<span><i class=awaiting></i>awaiting</span><br>"
                  "Width is time, and callers are on top.</p>"
                  "<div class=flame>");
  append_calls(&flame, &tree->root, 0);
  g_string_append(page, "</div>\n");
}
