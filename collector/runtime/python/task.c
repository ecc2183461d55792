#include "collector/runtime/python/task.h"

#include <inttypes.h>

#define TASK "_asyncio.Task"
#define FUTURE "_asyncio.Future"
#define MAX_LOOPS 64
#define MAX_HOPS 16
#define MAX_CALLBACKS 8
#define MAX_COROUTINES 64
#define MAX_NAME_CHARACTERS 128
// Looking for asyncio reads the name of every module.
#define WALKS_BETWEEN_SEARCHES 256
// A task's fields move from one patch release to the next, so we search this many words for them.
#define SEARCHED_WORDS 32

enum { FUTURE_FIRST_CALLBACK = 24, FUTURE_OTHER_CALLBACKS = 40 };
// From a task's pointer to its coroutine.
enum { TASK_AWAITED = -8, TASK_NAME = 8 };
enum { MODULE_DICT = 16, INTEGER_DIGITS = 24, WRAPPED = 16 };
enum { BOUND_SELF = 24, PARTIAL_ARGUMENTS = 24, FUNCTION_CODE = 48, FUNCTION_CLOSURE = 72 };

static bool is_among(const GArray *frames, uint64_t generator) {
  for (guint i = frames->len; generator && i-- > 0;)
    if (g_array_index(frames, struct python_frame, i).generator == generator) return true;
  return false;
}

static bool runs(struct python_heap *heap, struct python_tasks *tasks, uint64_t task, const GArray *frames) {
  if (!python_is(heap, task, TASK)) return false;
  if (tasks->task_coroutine) return is_among(frames, python_field(heap, task, tasks->task_coroutine));
  // The first of its fields that is a coroutine, since what lies after a task may be anything.
  for (uint64_t offset = FUTURE_OTHER_CALLBACKS; offset < SEARCHED_WORDS * WORD_BYTES; offset += WORD_BYTES) {
    uint64_t field = python_field(heap, task, offset);
    if (!python_is(heap, field, "coroutine") && !python_is(heap, field, "generator")) continue;
    uint64_t name = python_field(heap, task, offset + TASK_NAME);
    if (is_among(frames, field) && (python_is(heap, name, "str") || python_is(heap, name, "int")))
      tasks->task_coroutine = offset;
    break;
  }
  return tasks->task_coroutine != 0;
}

static uint64_t find_in_thread(struct python_heap *heap, struct python_tasks *tasks, uint64_t thread,
                               const GArray *frames) {
  for (uint64_t i = 0; !tasks->thread_task && i < SEARCHED_WORDS; i++) {
    uint64_t offset = heap->layout->thread_size + i * WORD_BYTES;
    if (runs(heap, tasks, python_field(heap, thread, offset), frames)) tasks->thread_task = offset;
  }
  uint64_t task = tasks->thread_task ? python_field(heap, thread, tasks->thread_task) : 0;
  return runs(heap, tasks, task, frames) ? task : 0;
}

static uint64_t find_in_module(struct python_heap *heap, struct python_tasks *tasks, uint64_t thread,
                               const GArray *frames) {
  if (!tasks->running && (!tasks->sought || heap->walks - tasks->sought > WALKS_BETWEEN_SEARCHES)) {
    tasks->sought = heap->walks;
    uint64_t modules = python_sys(heap, python_field(heap, thread, PYTHON_THREAD_INTERPRETER), "modules");
    tasks->running = python_dict_get(
        heap, python_field(heap, python_dict_get(heap, modules, "asyncio.tasks"), MODULE_DICT),
        "_current_tasks");
  }
  uint64_t running[MAX_LOOPS];
  for (size_t i = python_dict_values(heap, tasks->running, running, MAX_LOOPS); i-- > 0;)
    if (runs(heap, tasks, running[i], frames)) return running[i];
  return 0;
}

uint64_t python_task_running(struct python_heap *heap, struct python_tasks *tasks, uint64_t thread,
                             const GArray *frames) {
  bool in_coroutine = false;
  for (guint i = frames->len; i-- > 0 && !in_coroutine;)
    in_coroutine = python_is(heap, g_array_index(frames, struct python_frame, i).generator, "coroutine");
  if (!in_coroutine) return 0;
  return heap->layout->minor >= 14 ? find_in_thread(heap, tasks, thread, frames)
                                   : find_in_module(heap, tasks, thread, frames);
}

char *python_task_name(struct python_heap *heap, const struct python_tasks *tasks, uint64_t task) {
  uint64_t name = python_field(heap, task, tasks->task_coroutine + TASK_NAME);
  // From 3.12 a task keeps only its number until somebody asks for its name.
  if (python_is(heap, name, "int"))
    return g_strdup_printf("Task-%" PRIu32, (uint32_t)python_field(heap, name, INTEGER_DIGITS));
  return python_text(heap, name, MAX_NAME_CHARACTERS);
}

// gather, shield and wait each give a task a callback that has captured a future of their own.
static uint64_t captured_future(struct python_heap *heap, struct python_codes *codes, uint64_t function) {
  const struct python_code *code = python_codes_get(codes, heap, python_field(heap, function, FUNCTION_CODE));
  if (!code || !g_str_has_suffix(code->file, "/asyncio/tasks.py")) return 0;
  int64_t slot = MAX(python_code_slot(code, "outer"), python_code_slot(code, "waiter"));
  uint64_t cells = python_field(heap, function, FUNCTION_CLOSURE);
  return slot < 0 ? 0
                  : python_uncell(
                        heap, python_item(heap, cells,
                                          (uint64_t)slot + python_length(heap, cells) - code->local_count));
}

// The future or task that a callback lets go on when `future` is done, or 0.
static uint64_t released_by(struct python_heap *heap, struct python_codes *codes,
                            const struct python_tasks *tasks, uint64_t future, uint64_t callback) {
  uint64_t self = python_field(heap, callback, BOUND_SELF);
  if (python_is(heap, callback, "builtin_function_or_method"))
    return python_is(heap, self, TASK) &&
                   python_field(heap, self, tasks->task_coroutine + (uint64_t)TASK_AWAITED) == future
               ? self
               : 0;
  if (python_is(heap, callback, "method"))
    return python_is(heap, self, "TaskGroup") ? python_attribute(heap, self, "_parent_task") : 0;
  if (python_is(heap, callback, "function")) return captured_future(heap, codes, callback);
  if (!python_is(heap, callback, "functools.partial")) return 0;
  // As wait_for has it, until 3.11.
  const struct python_code *code =
      python_codes_get(codes, heap, python_field(heap, python_field(heap, callback, WRAPPED), FUNCTION_CODE));
  return code && g_str_equal(code->function, "_release_waiter")
             ? python_item(heap, python_field(heap, callback, PARTIAL_ARGUMENTS), 0)
             : 0;
}

// 0 if several wait for it: it is then nobody's work in particular.
static uint64_t only_waiter(struct python_heap *heap, struct python_codes *codes,
                            const struct python_tasks *tasks, uint64_t future) {
  uint64_t others = python_field(heap, future, FUTURE_OTHER_CALLBACKS), count = python_length(heap, others),
           found = 0;
  for (uint64_t i = 0; i <= count && count <= MAX_CALLBACKS; i++) {
    uint64_t callback = i == count ? python_field(heap, future, FUTURE_FIRST_CALLBACK)
                                   : python_item(heap, python_item(heap, others, i), 0);
    uint64_t waiter = released_by(heap, codes, tasks, future, callback);
    if (!python_is(heap, waiter, FUTURE) || waiter == found) continue;
    if (found) return 0;
    found = waiter;
  }
  return found;
}

static uint64_t as_generator(struct python_heap *heap, uint64_t object) {
  if (python_is(heap, object, "coroutine") || python_is(heap, object, "generator")) return object;
  return python_is(heap, object, "coroutine_wrapper") || python_is(heap, object, "async_generator_asend")
             ? python_field(heap, object, WRAPPED)
             : 0;
}

// What a suspended frame awaits is its top operand, or from 3.15 the one under an empty slot.
static uint64_t awaited_by(struct python_heap *heap, const struct python_frame *frame) {
  uint64_t depth = python_frame_depth(heap, frame), top = python_frame_operand(heap, frame, depth - 1);
  return as_generator(heap, top ? top : python_frame_operand(heap, frame, depth - 2));
}

static void add_suspended(struct python_heap *heap, struct python_codes *codes, uint64_t generator,
                          GArray *frames) {
  guint outermost = frames->len;
  struct python_frame frame;
  for (int i = 0;
       generator && i < MAX_COROUTINES && python_frame_of_generator(heap, codes, generator, &frame); i++) {
    g_array_insert_val(frames, outermost, frame);
    generator = awaited_by(heap, &frame);
  }
}

void python_task_add_awaiting(struct python_heap *heap, struct python_codes *codes,
                              const struct python_tasks *tasks, uint64_t task, GArray *frames) {
  uint64_t seen[MAX_HOPS] = {task};
  for (size_t hop = 1; hop < MAX_HOPS && (seen[hop] = only_waiter(heap, codes, tasks, seen[hop - 1]));
       hop++) {
    for (size_t earlier = 0; earlier < hop; earlier++)
      if (seen[earlier] == seen[hop]) return;
    if (python_is(heap, seen[hop], TASK))
      add_suspended(heap, codes, as_generator(heap, python_field(heap, seen[hop], tasks->task_coroutine)),
                    frames);
  }
}
