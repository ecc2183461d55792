#include "collector/runtime/python/callback.h"

#include "collector/runtime/python/builtin.h"

// Together they take several ticks of a loop that spins.
enum { LOOKS = 256 };

bool python_callback_is_caller(const struct python_frame *frame) {
  return frame->code && g_str_has_suffix(frame->code->function, "_run_once") &&
         g_str_has_suffix(frame->code->file, "/asyncio/base_events.py");
}

// Between callbacks the variable holds nothing, or the next timer, which is of a subclass.
static uint64_t repeated_handle(struct python_heap *heap, const struct python_frame *caller) {
  uint64_t values[LOOKS], handle = 0;
  size_t calls = 0;
  python_frame_watch_local(heap, caller, "handle", values, LOOKS);
  for (size_t i = 0; i < LOOKS; i++) {
    if ((i > 0 && values[i] == values[i - 1]) ||
        !g_str_equal(python_type_name(heap, python_field(heap, values[i], PYTHON_TYPE)), "Handle"))
      continue;
    if (handle && values[i] != handle) return 0;
    handle = values[i];
    calls++;
  }
  return calls > 1 ? handle : 0;
}

bool python_callback_find(struct python_heap *heap, struct python_codes *codes,
                          const struct python_frame *caller, const uint64_t *functions, size_t count,
                          struct python_frame *frame) {
  uint64_t handle = repeated_handle(heap, caller);
  // Every callback is called by its context's `run`.
  return handle &&
         python_builtin_is_method(heap, python_attribute(heap, handle, "_context"), functions, count) &&
         python_frame_of_function(heap, codes, python_attribute(heap, handle, "_callback"), frame);
}
