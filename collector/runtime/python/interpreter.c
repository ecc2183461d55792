#include "collector/runtime/python/interpreter.h"

#include <string.h>

#include "collector/runtime/python/builtin.h"
#include "collector/runtime/python/callback.h"
#include "collector/runtime/python/merge.h"
#include "collector/runtime/python/ownership.h"
#include "collector/runtime/python/request.h"
#include "collector/runtime/python/task.h"
#include "collector/runtime/python/thread.h"

#define MAX_PATTERN_CHARACTERS 512
// How many native frames may lie between the evaluator and the function that it called.
#define MAX_CALL_GLUE 6

struct python_reader {
  const struct interpreted_process *process;
  struct python_heap heap;
  struct python_codes *codes;
  struct python_ownership ownership;
  struct python_thread_hints hints;
  struct python_tasks tasks;
  bool noted;
  // Of the latest walk. The thread's own frames come first, and then those that await them.
  GArray *frames, *places, *holder_frames;
  size_t running, inside_loop;
  // What to call one of the machine frames inside the innermost Python frame, instead of its own name.
  const char *leaf_name;
  size_t leaf_index;
};

static void *reader_new(const struct interpreted_process *process) {
  struct python_reader *reader = g_new0(struct python_reader, 1);
  reader->process = reader->ownership.process = process;
  reader->codes = python_codes_new();
  reader->frames = g_array_new(false, false, sizeof(struct python_frame));
  reader->holder_frames = g_array_new(false, false, sizeof(struct python_frame));
  reader->places = g_array_new(false, false, sizeof(size_t));
  return reader;
}

static void reader_free(void *data) {
  struct python_reader *reader = data;
  g_array_unref(reader->places);
  g_array_unref(reader->holder_frames);
  g_array_unref(reader->frames);
  python_codes_free(reader->codes);
  g_free(reader);
}

static const struct python_layout *layout_of(struct python_reader *reader) {
  struct image *image = locator_interpreter(reader->process->locator);
  const struct python_layout *layout = image ? python_layout_of(image) : NULL;
  if (image && !layout && !reader->noted) {
    reader->noted = true;
    g_queue_push_tail(reader->process->notes, g_strdup("its stacks have native frames only: Python's are "
                                                       "read from CPython 3.10 to 3.15, built with the GIL"));
  }
  return layout;
}

static void prepare(void *reader) {
  layout_of(reader);
}

static struct frame describe(struct python_reader *reader, const struct python_frame *frame) {
  struct python_code *code = frame->code;
  if (!code) return (struct frame){.kind = FRAME_UNREADABLE};
  if (!code->owner_known) code->owner = python_ownership_of(&reader->ownership, code->file);
  code->owner_known = true;
  struct owner owner = python_ownership_settle(&reader->ownership, code->owner);
  return (struct frame){.kind = FRAME_PYTHON,
                        .application = owner.application,
                        .package = owner.package,
                        .function = code->function,
                        .file = code->file,
                        .line = python_frame_line(&reader->heap, frame),
                        .function_line = code->first_line};
}

static bool is_pythons_own(struct python_reader *reader, const struct machine_frame *machine) {
  struct place place;
  return locator_find(reader->process->locator, machine_frame_instruction(machine), &place) && place.image &&
         place.image == locator_interpreter(reader->process->locator);
}

// Python's other locks are semaphores, so only the GIL makes it wait on a condition variable.
static bool find_gil_wait(struct python_reader *reader, struct walk *walk) {
  const struct machine_stack *machine = walk->machine;
  size_t own = 0, count;
  while (own < machine->count && !is_pythons_own(reader, &machine->frames[own])) own++;
  if (own == 0 || own == machine->count) return false;
  const struct frame *called = walk_native_frames(walk, &machine->frames[own - 1], &count);
  const char *name = count ? called[count - 1].function : NULL;
  if (!name || !strstr(name, "pthread_cond_") || !strstr(name, "wait")) return false;
  reader->leaf_name = PYTHON_AWAITING_GIL;
  reader->leaf_index = own;
  return true;
}

static const char *describe_holder(struct python_reader *reader, struct walk *walk, uint64_t thread) {
  uint64_t holder = python_thread_gil_holder(&reader->heap, thread);
  GArray *frames = reader->holder_frames;
  if (!holder || holder == thread) return NULL;
  python_frames_read(&reader->heap, reader->codes, holder, frames);
  struct frame shown = {.kind = FRAME_UNREADABLE};
  for (guint i = 0; i < frames->len && !shown.application; i++) {
    struct frame frame = describe(reader, &g_array_index(frames, struct python_frame, i));
    if (frame.application || shown.kind == FRAME_UNREADABLE) shown = frame;
  }
  if (shown.kind == FRAME_UNREADABLE) return NULL;
  g_autofree char *name = python_thread_name(&reader->heap, frames);
  g_autofree char *file = g_path_get_basename(shown.file);
  g_autofree char *text = g_strdup_printf("held by %s in %s %s:%d", name ? name : "another thread",
                                          shown.function, file, shown.line);
  return g_string_chunk_insert(walk->strings, text);
}

// Where the native functions just inside a call of the evaluator begin, outermost first. Returns how many.
static size_t list_callees(struct python_reader *reader, struct walk *walk, size_t evaluator,
                           uint64_t functions[MAX_CALL_GLUE]) {
  size_t count = MIN(evaluator, MAX_CALL_GLUE);
  for (size_t i = 0; i < count; i++) {
    uint64_t address = machine_frame_instruction(&walk->machine->frames[evaluator - 1 - i]), start, end;
    struct place place;
    functions[i] = 0;
    if (locator_find(reader->process->locator, address, &place) && place.image &&
        image_function_at(place.image, place.address, &start, &end))
      functions[i] = address - (place.address - start);
  }
  return count;
}

static void find_builtin(struct python_reader *reader, struct walk *walk, struct python_merge merge) {
  uint64_t functions[MAX_CALL_GLUE];
  size_t count = list_callees(reader, walk, merge.evaluator, functions);
  struct python_builtin builtin;
  if (!python_builtin_find(&reader->heap,
                           &g_array_index(reader->frames, struct python_frame, merge.first_python), functions,
                           count, &builtin))
    return;
  g_autofree char *name = builtin.name;
  g_autofree char *pattern = python_text(&reader->heap, builtin.pattern, MAX_PATTERN_CHARACTERS);
  reader->leaf_name = g_string_chunk_insert(walk->strings, name);
  reader->leaf_index = merge.evaluator - 1 - builtin.index;
  if (pattern) walk->stack->subject = g_string_chunk_insert(walk->strings, pattern);
}

// Says what the innermost Python frame is waiting for or has called.
static void read_leaf(struct python_reader *reader, struct walk *walk, uint64_t thread,
                      struct python_merge merge) {
  if (merge.evaluator == PYTHON_UNPLACED || merge.evaluator == 0) return;
  if (find_gil_wait(reader, walk)) {
    walk->stack->subject = describe_holder(reader, walk, thread);
  } else if (python_thread_collects(&reader->heap, thread)) {
    reader->leaf_name = PYTHON_COLLECTING;
    reader->leaf_index = merge.evaluator - 1;
  } else {
    find_builtin(reader, walk, merge);
  }
}

static void read_task(struct python_reader *reader, struct walk *walk, uint64_t thread, int64_t began_us) {
  struct python_heap *heap = &reader->heap;
  uint64_t task = python_task_running(heap, &reader->tasks, thread, reader->frames);
  g_autofree char *name = task ? python_task_name(heap, &reader->tasks, task) : NULL;
  if (task) python_task_add_awaiting(heap, reader->codes, &reader->tasks, task, reader->frames);
  struct request request = python_request_find(heap, reader->frames, walk->strings);
  if ((task || request.route) && g_get_monotonic_time() - began_us > PYTHON_PROMPT_US) {
    memory_forget(walk->memory);
    if (python_task_running(heap, &reader->tasks, thread, reader->frames) != task) {
      g_array_set_size(reader->frames, (guint)reader->running);
      return;
    }
  }
  walk->stack->task = name ? g_string_chunk_insert(walk->strings, name) : NULL;
  walk->stack->request = request;
}

static void add_python(struct python_reader *reader, struct walk *walk, size_t index,
                       const struct machine_frame *machine) {
  struct frame frame = describe(reader, &g_array_index(reader->frames, struct python_frame, index));
  frame.awaiting = index >= reader->running;
  // What started the loop lies under every callback, and so must not be blamed for any.
  if (index >= reader->inside_loop && !frame.awaiting) {
    frame.application = false;
    frame.package = NULL;
  }
  // From 3.13 a constructor returns through a frame that has this for its file, and that tracebacks hide.
  if (g_strcmp0(frame.file, "__init__") != 0) walk_add_frame(walk, frame, machine);
}

// Python's own C functions mostly pass a call on, and have no names if it is stripped. Only those that do
// the work of a built-in function are worth a frame.
static void add_native(struct python_reader *reader, struct walk *walk, size_t index, bool all) {
  const struct machine_frame *machine = &walk->machine->frames[index];
  size_t count;
  bool own = !all && is_pythons_own(reader, machine);
  if (reader->leaf_name && index == reader->leaf_index) {
    const struct frame *native = walk_native_frames(walk, machine, &count);
    struct frame frame = count ? native[count - 1] : (struct frame){.kind = FRAME_NATIVE};
    // An extension of the application's has its own source lines.
    for (size_t i = 0; frame.application && i < count; i++) walk_add_frame(walk, native[i], machine);
    frame.function = reader->leaf_name;
    if (!frame.application) walk_add_frame(walk, frame, machine);
    return;
  }
  if (own && !(reader->leaf_name && index < reader->leaf_index)) return;
  const struct frame *native = walk_native_frames(walk, machine, &count);
  for (size_t i = 0; i < count; i++)
    if (!own || native[i].function) walk_add_frame(walk, native[i], machine);
}

// How many of the thread's frames lie inside its event loop; all of them if it is in none.
static size_t count_inside_loop(struct python_reader *reader, struct walk *walk) {
  size_t outermost_uvloop = PYTHON_UNPLACED, count;
  for (size_t i = walk->machine->count; i-- > 0 && outermost_uvloop == PYTHON_UNPLACED;) {
    if (is_pythons_own(reader, &walk->machine->frames[i])) continue;
    const struct frame *native = walk_native_frames(walk, &walk->machine->frames[i], &count);
    if (count && g_strcmp0(native->package, "uvloop") == 0) outermost_uvloop = i;
  }
  for (size_t i = reader->running; i-- > 0;) {
    const struct python_code *code = g_array_index(reader->frames, struct python_frame, i).code;
    if (code && g_str_has_suffix(code->file, "/asyncio/base_events.py")) return i;
    if (outermost_uvloop != PYTHON_UNPLACED && g_array_index(reader->places, size_t, i) <= outermost_uvloop)
      return i + 1;
  }
  return outermost_uvloop == PYTHON_UNPLACED ? reader->running : 0;
}

static void add_merged(struct python_reader *reader, struct walk *walk, struct python_merge merge) {
  const struct machine_stack *machine = walk->machine;
  size_t next = 0;
  reader->inside_loop = count_inside_loop(reader, walk);
  for (size_t i = merge.first_machine; i <= machine->count; i++) {
    for (; next < reader->running && g_array_index(reader->places, size_t, next) <= i; next++)
      add_python(reader, walk, next, &machine->frames[MIN(i, machine->count - 1)]);
    if (i < machine->count) add_native(reader, walk, i, false);
  }
  for (next = reader->running; next < reader->frames->len; next++) add_python(reader, walk, next, NULL);
}

// The loop may be back in its wait by now, which is not where the snapshot found it.
static void blank_later_wait(struct python_reader *reader, struct python_merge merge) {
  struct python_frame *frame = &g_array_index(reader->frames, struct python_frame, 0);
  const struct python_code *code = frame->code;
  if (merge.has_returned && code && g_str_has_suffix(code->file, "/selectors.py")) frame->code = NULL;
}

// Puts the callback of a loop that spins in the place of whatever the loop has gone on to.
static void restore_callback(struct python_reader *reader, struct walk *walk, struct python_merge merge) {
  const struct python_frame *frames = (const struct python_frame *)reader->frames->data;
  const size_t *places = (const size_t *)reader->places->data;
  guint caller = 0;
  while (caller < reader->running && !python_callback_is_caller(&frames[caller])) caller++;
  if (!merge.has_returned || caller == reader->running || (caller > 1 && places[0] != places[caller])) return;
  uint64_t functions[MAX_CALL_GLUE];
  size_t count = list_callees(reader, walk, places[0], functions);
  struct python_frame callback;
  if (!python_callback_find(&reader->heap, reader->codes, &frames[caller], functions, count, &callback))
    return;
  g_array_prepend_val(g_array_remove_range(reader->frames, 0, caller), callback);
  g_array_prepend_val(g_array_remove_range(reader->places, 0, caller), merge.first_machine);
  reader->running = reader->frames->len;
}

static void add_frames(void *data, struct walk *walk) {
  struct python_reader *reader = data;
  const struct python_layout *layout = layout_of(reader);
  uint64_t bias = locator_interpreter_bias(reader->process->locator), thread = 0;
  int64_t began_us = g_get_monotonic_time();
  reader->leaf_name = NULL;
  g_array_set_size(reader->frames, 0);
  if (layout) {
    python_heap_begin(&reader->heap, walk->memory, layout, layout->runtime + bias);
    python_codes_begin(reader->codes);
    thread = python_thread_find(&reader->heap, &reader->hints, walk->snapshot->tid, walk->machine);
  }
  if (thread) python_frames_read(&reader->heap, reader->codes, thread, reader->frames);
  if (!thread || reader->frames->len == 0) {
    for (size_t i = 0; i < walk->machine->count; i++) add_native(reader, walk, i, true);
    return;
  }
  reader->running = reader->frames->len;
  struct python_merge merge = python_merge(walk, reader->frames, layout->evaluator.address + bias,
                                           layout->evaluator.size, reader->places);
  blank_later_wait(reader, merge);
  restore_callback(reader, walk, merge);
  python_ownership_learn(&reader->ownership, &reader->heap);
  read_leaf(reader, walk, thread, merge);
  // Frames that are left out began after the snapshot, and a task among them is not the one that it caught.
  g_array_remove_range(reader->frames, 0, (guint)merge.first_python);
  g_array_remove_range(reader->places, 0, (guint)merge.first_python);
  reader->running -= merge.first_python;
  read_task(reader, walk, thread, began_us);
  add_merged(reader, walk, merge);
}

static struct owner owner_of(void *data, const char *path) {
  struct python_reader *reader = data;
  return python_ownership_settle(&reader->ownership, python_ownership_of(&reader->ownership, path));
}

const struct interpreter python_interpreter = {
    .lives_in = python_lives_in,
    .reader_new = reader_new,
    .reader_free = reader_free,
    .prepare = prepare,
    .add_frames = add_frames,
    .owner_of = owner_of,
};
