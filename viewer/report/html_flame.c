// The samples of a finding as a flame graph, outermost frame on top.
#include <string.h>

#include "viewer/report/html.h"
#include "viewer/text.h"

enum { ROW_HEIGHT = 20, MOST_STACKS_DRAWN = 500, DEEPEST_ROW = 100, NARROWEST = 400 };

struct path {
  GArray *frames;
  int64_t count;
};

static const struct frame *frame_at(const struct path *path, guint depth) {
  return depth < path->frames->len ? &g_array_index(path->frames, struct frame, path->frames->len - 1 - depth)
                                   : NULL;
}

// Samples merge by function, whatever their line. A path that has ended comes last.
static int compare_frames(const struct frame *a, const struct frame *b) {
  if (!a || !b) return !a - !b;
  int order = g_strcmp0(a->function, b->function);
  return order ? order : g_strcmp0(a->file, b->file);
}

static int compare_paths(const void *a, const void *b) {
  for (guint depth = 0;; depth++) {
    int order = compare_frames(frame_at(a, depth), frame_at(b, depth));
    if (order || !frame_at(a, depth)) return order;
  }
}

struct flame {
  GString *boxes;
  int64_t total;
  guint rows;
};

static void append_box(struct flame *flame, struct frame frame, guint row, int64_t before, int64_t count) {
  frame.line = 0;
  g_autofree char *whole = format_frame(&frame, false), *brief = format_frame(&frame, true);
  g_string_append_printf(flame->boxes, "\n<div class='%s' style='top:%upx;left:%.2f%%;width:%.2f%%' title='",
                         frame.application        ? "own"
                         : frame.kind == FRAME_JS ? "js"
                                                  : "",
                         row * ROW_HEIGHT, 100.0 * (double)before / (double)flame->total,
                         100.0 * (double)count / (double)flame->total);
  html_append_text(flame->boxes, whole);
  g_string_append_printf(flame->boxes, ": %s of %s samples'>", format_count(count).text,
                         format_count(flame->total).text);
  html_append_text(flame->boxes, brief);
  g_string_append(flame->boxes, "</div>");
  flame->rows = MAX(flame->rows, row + 1);
}

// The paths are sorted, and share their frames above `depth`. The runtime's frames that every sample begins
// with say nothing, and get no row.
static void append_level(struct flame *flame, const struct path *first, const struct path *end, guint depth,
                         guint row, int64_t before) {
  for (const struct path *next = first; first < end && frame_at(first, depth) && row < DEEPEST_ROW;
       first = next) {
    const struct frame *frame = frame_at(first, depth), *inner = frame_at(first, depth + 1);
    int64_t count = 0;
    for (; next < end && compare_frames(frame, frame_at(next, depth)) == 0; next++) count += next->count;
    bool drawn = row > 0 || count < flame->total || frame->application || !inner || inner->application ||
                 first->frames->len - depth < 6;
    if (count > flame->total / NARROWEST) {
      if (drawn) append_box(flame, *frame, row, before, count);
      append_level(flame, first, next, depth + 1, row + drawn, before);
    }
    before += count;
  }
}

void html_append_flame_graph(GString *page, struct trace *trace, const GArray *episodes) {
  g_autoptr(GArray) groups = trace_samples(trace, (const int64_t *)episodes->data, episodes->len);
  g_autoptr(GString) boxes = g_string_new(NULL);
  struct flame flame = {.boxes = boxes};
  struct path paths[MOST_STACKS_DRAWN];
  size_t count = 0;
  EACH (struct sample_group, group, groups) {
    flame.total += group->count;
    if (count < MOST_STACKS_DRAWN)
      paths[count++] = (struct path){trace_stack(trace, group->stack), group->count};
  }
  qsort(paths, count, sizeof *paths, compare_paths);
  append_level(&flame, paths, paths + count, 0, 0, 0);
  if (flame.rows > 0)
    g_string_append_printf(page, "<div class=flame style='height:%upx'>%s</div>", flame.rows * ROW_HEIGHT,
                           boxes->str);
  for (size_t i = 0; i < count; i++) g_array_unref(paths[i].frames);
}
