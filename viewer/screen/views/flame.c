#include "viewer/screen/views/flame.h"

#include <math.h>

#include "viewer/screen/describe.h"
#include "viewer/screen/views/fold.h"
#include "viewer/text.h"

// The samples come largest first, and the stacks past these are too thin to draw.
enum { MOST_STACKS = 1000, DEEPEST = 256 };

struct box {
  const char *name, *file;
  int colour;
  double samples;
  struct box *first_child, *next;
};

struct flame {
  struct box root;
  GPtrArray *boxes;
  GStringChunk *names;
  int depth;
};

static int colour_of(const struct folded_frame *entry, const struct frame *culprit) {
  const struct frame *frame = &entry->frame;
  if (describe_same_function(frame, culprit)) return COLOUR_STALL;
  return frame->application ? COLOUR_WARNING : entry->hidden ? COLOUR_FAINT : COLOUR_DEPTH;
}

static struct box *child_for(struct flame *flame, struct box *parent, const struct folded_frame *entry,
                             const struct frame *culprit) {
  g_autofree char *function = describe_function(&entry->frame);
  // Equal strings share one copy, so their addresses tell them apart.
  const char *name = g_string_chunk_insert_const(flame->names, entry->hidden ? "(folded)" : function);
  const char *file =
      g_string_chunk_insert_const(flame->names, entry->hidden || !entry->frame.file ? "" : entry->frame.file);
  struct box **link = &parent->first_child;
  while (*link && ((*link)->name != name || (*link)->file != file)) link = &(*link)->next;
  if (*link) return *link;
  *link = g_new(struct box, 1);
  **link = (struct box){.name = name, .file = file, .colour = colour_of(entry, culprit)};
  g_ptr_array_add(flame->boxes, *link);
  return *link;
}

struct flame *flame_new(struct trace *trace, const GArray *samples, const struct frame *culprit, bool fold) {
  struct flame *flame = g_new0(struct flame, 1);
  flame->boxes = g_ptr_array_new_with_free_func(g_free);
  flame->names = g_string_chunk_new(4096);
  for (guint i = 0; i < samples->len; i++) {
    const struct sample_group *group = &g_array_index(samples, struct sample_group, i);
    if (group->count <= 0) continue;
    flame->root.samples += (double)group->count;
    if (i >= MOST_STACKS) continue;
    g_autoptr(GArray) stack = fold_stack(trace, group->stack, fold);
    int depth = (int)MIN(stack->len, DEEPEST);
    flame->depth = MAX(flame->depth, depth);
    for (struct box *box = &flame->root; depth-- > 0; box->samples += (double)group->count)
      box = child_for(flame, box, &g_array_index(stack, struct folded_frame, depth), culprit);
  }
  return flame;
}

void flame_free(struct flame *flame) {
  if (!flame) return;
  g_ptr_array_unref(flame->boxes);
  g_string_chunk_free(flame->names);
  g_free(flame);
}

int64_t flame_samples(const struct flame *flame) {
  return (int64_t)fmin(flame->root.samples, 1e15);
}

int flame_depth(const struct flame *flame) {
  return flame->depth;
}

// Shows the inner end of the most frequent stack, unless that would hide the culprit.
int flame_best_level(const struct flame *flame, int rows) {
  int depth = 0, culprit_level = DEEPEST;
  for (const struct box *box = flame->root.first_child; box; box = box->first_child, depth++)
    if (box->colour == COLOUR_STALL) culprit_level = depth;
  return CLAMP(depth - rows, 0, culprit_level);
}

static void draw_box(const struct flame *flame, const struct box *box, struct canvas *canvas,
                     struct rect area) {
  int style = box->colour | STYLE_REVERSE | (box->colour == COLOUR_STALL ? STYLE_BOLD : 0);
  canvas_fill(canvas, area, style, " ");
  struct pen pen = canvas_pen(canvas, area, 0);
  pen_text(&pen, style, "▏");
  pen_text(&pen, style, box->name);
  struct figure share = format_percent(box->samples / flame->root.samples);
  if (pen_room(&pen) > canvas_text_width(share.text)) pen_format(&pen, style, " %s", share.text);
}

// `before` is the number of samples left of the parent.
static void draw_children(const struct flame *flame, const struct box *parent, double before, int row,
                          struct canvas *canvas, struct rect area) {
  double scale = area.width / flame->root.samples;
  for (const struct box *box = parent->first_child; box && row < area.height; box = box->next) {
    int left = (int)lround(before * scale), right = (int)lround((before + box->samples) * scale);
    if (right > left && row >= 0)
      draw_box(flame, box, canvas, (struct rect){area.x + left, area.y + row, right - left, 1});
    if (right > left) draw_children(flame, box, before, row + 1, canvas, area);
    before += box->samples;
  }
}

void flame_draw(const struct flame *flame, int first_level, struct canvas *canvas, struct rect area) {
  if (flame->root.first_child) draw_children(flame, &flame->root, 0, -first_level, canvas, area);
}
