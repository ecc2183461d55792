#include "viewer/screen/views/fold.h"

GArray *fold_stack(struct trace *trace, int64_t stack, bool fold) {
  g_autoptr(GArray) array = trace_stack(trace, stack);
  const struct frame *frames = (const struct frame *)array->data;
  bool any_own = false;
  for (guint i = 0; i < array->len; i++) any_own |= frames[i].application;
  GArray *folded = g_array_new(FALSE, FALSE, sizeof(struct folded_frame));
  for (guint i = 0, run = 0; i < array->len; i++) {
    bool kept =
        !fold || !any_own || frames[i].application || (i + 1 < array->len && frames[i + 1].application);
    run = kept ? 0 : run + 1;
    if (run > 1) g_array_set_size(folded, folded->len - 1);
    struct folded_frame entry = {frames[i], run > 1 ? run : 0};
    g_array_append_val(folded, entry);
  }
  return folded;
}
