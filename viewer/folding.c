#include "viewer/folding.h"

#include "trace/each.h"
#include "viewer/text.h"
#include "viewer/wording.h"

// In a stack with nothing of the application's, these are all that there is to go by.
enum { INNERMOST_WITHOUT_APPLICATION = 4 };

bool frames_share_function(const struct frame *frame, const struct frame *other) {
  return frame && other && frame->function_line == other->function_line &&
         frame->function_column == other->function_column &&
         g_strcmp0(frame->function, other->function) == 0 && g_strcmp0(frame->file, other->file) == 0;
}

static bool is_runtime(const struct frame *frame) {
  return !frame->application && !frame->package;
}

static bool calls(const struct frame *caller, const struct frame *frame) {
  return caller && caller->awaiting == frame->awaiting;
}

static void choose_for_graph(const struct frame *frames, guint count, bool *shown) {
  bool all_runtime = true;
  for (guint i = 0; i < count; i++) all_runtime &= is_runtime(&frames[i]);
  for (guint i = 0; i < count; i++) {
    const struct frame *frame = &frames[i], *caller = i + 1 < count ? frame + 1 : NULL;
    shown[i] = all_runtime ? i == 0 || (caller && caller->kind == FRAME_NATIVE && frame->kind > FRAME_NATIVE)
                           : !is_runtime(frame) || (calls(caller, frame) && !is_runtime(caller));
  }
}

static guint hash_place(const void *frame) {
  return (guint)((const struct frame *)frame)->line;
}

static gboolean same_place(const void *left, const void *right) {
  const struct frame *a = left, *b = right;
  return a->line == b->line && frames_share_function(a, b);
}

// Between interpreted code and the native function that it calls lies the interpreter's glue.
static bool is_called_by_application(const struct frame *frame, const struct frame *caller) {
  return calls(caller, frame) && caller->application &&
         (frame->kind != FRAME_NATIVE || caller->kind == FRAME_NATIVE);
}

static void choose_for_reading(const struct frame *frames, guint count, bool *shown) {
  guint innermost_own = 0, innermost_interpreted = 0;
  while (innermost_own < count && !frames[innermost_own].application) innermost_own++;
  while (innermost_interpreted < count && frames[innermost_interpreted].kind <= FRAME_NATIVE)
    innermost_interpreted++;
  g_autoptr(GHashTable) places = g_hash_table_new(hash_place, same_place);
  g_autoptr(GHashTable) packages = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = count; i-- > 0;) {
    const struct frame *frame = &frames[i], *caller = i + 1 < count ? frame + 1 : NULL;
    if (frame->application)
      shown[i] = g_hash_table_add(places, (void *)frame) || i == innermost_own;
    else
      shown[i] =
          (frame->package && i < innermost_own && g_hash_table_add(packages, (void *)frame->package)) ||
          i == 0 || i == innermost_interpreted || (is_called_by_application(frame, caller) && shown[i + 1]) ||
          (innermost_own == count && i < INNERMOST_WITHOUT_APPLICATION);
  }
  for (guint i = 1; i < count; i++)  // folding one frame would save nothing
    shown[i] |= shown[i - 1] && i + 1 < count && shown[i + 1];
}

GArray *folding_rows(struct trace *trace, int64_t stack, enum folding folding) {
  g_autoptr(GArray) array = trace_stack(trace, stack);
  const struct frame *frames = (const struct frame *)array->data;
  g_autofree bool *shown = g_new0(bool, array->len);
  if (folding == FOLD_RUNTIME) choose_for_graph(frames, array->len, shown);
  if (folding == FOLD_LIBRARIES) choose_for_reading(frames, array->len, shown);
  bool knows_packages = trace_format(trace) > 1;
  GArray *rows = g_array_new(false, false, sizeof(struct stack_row));
  for (guint i = 0; i < array->len; i++) {
    struct stack_row row = {frames[i], folding != FOLD_NOTHING && !shown[i],
                            knows_packages && is_runtime(&frames[i])};
    const struct stack_row *last = rows->len ? &g_array_index(rows, struct stack_row, rows->len - 1) : NULL;
    if (row.folded && last && last->folded) {
      row.folded += last->folded;
      row.runtime &= last->runtime;
      if (g_strcmp0(last->frame.package, row.frame.package) != 0) row.frame.package = NULL;
      g_array_set_size(rows, rows->len - 1);
    }
    if (row.folded) row.frame.application = false;
    g_array_append_val(rows, row);
  }
  return rows;
}

char *folding_row_text(const struct stack_row *row, bool brief) {
  const char *owner = row->runtime ? "the runtime" : row->frame.package;
  if (row->folded)
    return text_printf("(%s%s%s)", format_counted(row->folded, "frame").text, owner ? " of " : "",
                       owner ? owner : "");
  g_autofree char *frame = wording_frame(&row->frame, brief);
  return g_strconcat(frame, row->frame.awaiting ? " (awaiting)" : NULL, NULL);
}

const char *folding_remark(const GArray *rows) {
  bool any_own = false, minified = false;
  EACH (struct stack_row, row, rows) {
    any_own |= row->frame.application;
    minified |= row->frame.application && row->frame.minified;
  }
  if (rows->len > 0 && !any_own) return "No frame of the application was found in this stack.";
  return minified ? "This code is minified; a source map beside it would give its own names and lines."
                  : NULL;
}
