#include "collector/runtime/node/interpreter.h"

#include "collector/runtime/node/reader.h"
#include "collector/runtime/node/serving/serving.h"
#include "trace/event.h"

#define MAX_PATTERN_UNITS 512
#define MAX_PATH_UNITS (EVENT_TEXT_SIZE - 1)

static bool lives_in(struct image *image) {
  struct symbol symbol;
  return image_exported_symbol(image, "v8dbg_SmiTag", &symbol) ||
         image_exported_symbol(image, "_ZN2v82V810GetVersionEv", &symbol);
}

static void *reader_new(const struct interpreted_process *process) {
  struct node_reader *reader = g_new0(struct node_reader, 1);
  reader->v8.locator = process->locator;
  reader->ownership = node_ownership_new(process);
  reader->scripts = v8_scripts_new(process, reader->ownership);
  reader->environments = environments_new();
  reader->functions = g_array_new(false, false, sizeof(struct running_function));
  return reader;
}

static void reader_free(void *data) {
  struct node_reader *reader = data;
  g_array_unref(reader->functions);
  environments_free(reader->environments);
  v8_reader_clear(&reader->v8);
  v8_heap_clear(&reader->v8.heap);
  v8_scripts_free(reader->scripts);
  node_ownership_free(reader->ownership);
  g_free(reader);
}

static void prepare(void *reader) {
  node_reader_layout(reader);
}

static void read_functions(struct node_reader *reader, struct walk *walk) {
  struct v8_heap *heap = &reader->v8.heap;
  GArray *functions = reader->functions;
  if (heap->layout) v8_frames_expect(&reader->v8, walk->machine);
  for (size_t i = 0; i < walk->machine->count; i++) {
    reader->foreign[i] = V8_NOT_FOREIGN;
    if (!heap->layout) continue;
    struct v8_frame frame;
    v8_frame_read(&reader->v8, &walk->machine->frames[i], &frame);
    for (size_t call = 0; call < frame.count; call++) {
      if (functions->len)
        v8_function_name_by_call(
            heap, walk->strings,
            &g_array_index(functions, struct running_function, functions->len - 1).function,
            frame.calls[call]);
      struct running_function running = {
          i, frame.calls[call].shared,
          v8_function_read(heap, reader->scripts, walk->strings, frame.calls[call])};
      g_array_append_val(functions, running);
    }
    reader->foreign[i] = frame.foreign;
  }
}

// The interpreter's own code stands for the function that it runs, and adds nothing beside it.
static bool is_interpreter(const struct frame *frame) {
  const char *name = frame->function;
  return !name || g_str_has_prefix(name, "Builtins_InterpreterEntry") ||
         g_str_has_prefix(name, "Builtins_InterpreterEnterAt") || g_str_has_suffix(name, "Handler");
}

static void add_native(struct node_reader *reader, struct walk *walk, const struct machine_frame *machine,
                       bool runs_javascript) {
  size_t count;
  const struct frame *frames = walk_native_frames(walk, machine, &count);
  for (size_t i = 0; i < count; i++) {
    if (runs_javascript && is_interpreter(&frames[i])) continue;
    // An expression is interpreted the first time that it runs.
    if (frames[i].function && g_str_has_prefix(frames[i].function, "v8::internal::IrregexpInterpreter::"))
      reader->in_regex = true;
    // A message is copied into the heap before any JavaScript runs.
    if (reader->functions->len == 0 &&
        g_strcmp0(frames[i].function, "node::worker::Message::Deserialize") == 0)
      walk->stack->trigger = ORIGIN_MESSAGE_TEXT;
    walk_add_frame(walk, frames[i], machine);
  }
}

static void name_frames(struct node_reader *reader, struct walk *walk) {
  static const char *const labels[] = {[V8_REGEXP] = "(regular expression)", [V8_WASM] = "WebAssembly"};
  const struct running_function *functions = (const struct running_function *)reader->functions->data;
  size_t next = 0;
  for (size_t i = 0; i < walk->machine->count; i++) {
    const struct machine_frame *frame = &walk->machine->frames[i];
    enum v8_foreign foreign = reader->foreign[i];
    size_t first = next;
    while (next < reader->functions->len && functions[next].machine_index == i) next++;
    reader->in_regex |= foreign == V8_REGEXP;
    if (foreign)
      walk_add_frame(walk, (struct frame){.kind = FRAME_NATIVE, .function = labels[foreign]}, frame);
    else
      add_native(reader, walk, frame, next > first);
    for (; first < next; first++)
      walk_add_frame(walk, v8_function_describe(&functions[first].function, reader->scripts), frame);
  }
}

// It was passed to the compiled expression, or to one of the builtins between that and its JavaScript caller.
static const char *find_pattern(struct node_reader *reader, struct walk *walk) {
  if (reader->functions->len == 0) return NULL;
  size_t caller = g_array_index(reader->functions, struct running_function, 0).machine_index;
  for (size_t i = 0; i < caller; i++) {
    if (!walk->machine->frames[i].chained) continue;
    struct v8_object source = v8_frame_pattern(&reader->v8, &walk->machine->frames[i]);
    g_autofree char *pattern = v8_string_text(&reader->v8.heap, source, 0, MAX_PATTERN_UNITS);
    if (pattern) return g_string_chunk_insert(walk->strings, pattern);
  }
  return NULL;
}

// The first argument of the outermost of the calls within node:fs that the stack ends in.
static const char *find_file(struct node_reader *reader, struct walk *walk) {
  const struct running_function *functions = (const struct running_function *)reader->functions->data;
  const struct running_function *end = functions + reader->functions->len, *call = NULL;
  for (const struct running_function *each = functions; each < end && each->function.script; each++) {
    const char *path = each->function.script->path;
    if (!path || !g_str_has_prefix(path, "node:")) break;
    if (g_str_equal(path, "node:fs") && each->function.name && g_str_has_suffix(each->function.name, "Sync"))
      call = each;
  }
  struct v8_heap *heap = &reader->v8.heap;
  uint64_t words[2];
  // An inlined call has no arguments of its own.
  if (!call || (call + 1 < end && call[1].machine_index == call->machine_index) ||
      v8_frame_arguments(heap, &walk->machine->frames[call->machine_index], words, 2) < 2)
    return NULL;
  g_autofree char *path = v8_string_text(heap, v8_object_at(heap, words[1]), 0, MAX_PATH_UNITS);
  return path ? g_string_chunk_insert(walk->strings, path) : NULL;
}

// Notes the task's origin and what was inlined. Returns the machine frame from which Node started its
// callback.
static size_t find_origin(const struct node_reader *reader, struct serving *serving) {
  const struct running_function *functions = (const struct running_function *)reader->functions->data;
  for (guint i = 0; i < reader->functions->len && functions[i].machine_index < serving->task.frame_count;
       i++) {
    size_t index = functions[i].machine_index;
    bool follows_inlined =
        i > 0 && functions[i - 1].machine_index == index && serving->inlined_count < MAX_INLINED;
    if (follows_inlined) serving->inlined[serving->inlined_count++] = functions[i - 1].shared;
    if (!origin_of(&functions[i].function, &serving->origin)) continue;
    if (follows_inlined) serving->callback_in = &serving->machine->frames[index];
    return index;
  }
  return 0;
}

static void read_serving(struct node_reader *reader, struct walk *walk) {
  struct v8_heap *heap = &reader->v8.heap;
  struct stack *stack = walk->stack;
  reader->awaiting.count = 0;
  if (!heap->layout || !heap->layout->knows_objects) return;
  struct serving serving = {.heap = heap, .machine = walk->machine, .task = v8_task_of(heap, walk->machine)};
  size_t starter = find_origin(reader, &serving);
  stack->request = serving_read(&serving, &reader->awaiting, walk->strings);
  if (!stack->request.route)
    stack->trigger = origin_describe(heap, serving.origin, walk->machine, starter, walk->strings);
  for (size_t i = 0; i < reader->awaiting.count; i++)
    reader->awaiting_functions[i] =
        v8_function_read(heap, reader->scripts, walk->strings, reader->awaiting.calls[i].call);
}

// As in an error's stack, a handler that was given to `then` is left out, unless it is all that there is of
// the application.
static void add_awaiting(struct node_reader *reader, struct walk *walk) {
  struct frame frames[MAX_AWAITING];
  const struct awaiting *awaiting = &reader->awaiting;
  bool application_awaits = false;
  for (size_t i = 0; i < awaiting->count; i++) {
    frames[i] = v8_function_describe(&reader->awaiting_functions[i], reader->scripts);
    frames[i].awaiting = true;
    application_awaits |= frames[i].application && !awaiting->calls[i].handler;
  }
  for (size_t i = 0; i < awaiting->count; i++)
    if (!awaiting->calls[i].handler || (frames[i].application && !application_awaits))
      walk_add_frame(walk, frames[i], NULL);
}

static void add_frames(void *data, struct walk *walk) {
  struct node_reader *reader = data;
  v8_heap_begin(&reader->v8.heap, walk->memory, node_reader_layout(reader));
  reader->in_regex = false;
  g_array_set_size(reader->functions, 0);
  v8_scripts_begin(reader->scripts);
  // All that needs V8's heap comes first, before anything slow gives it time to change.
  read_functions(reader, walk);
  read_serving(reader, walk);
  walk->stack->file = find_file(reader, walk);
  name_frames(reader, walk);
  add_awaiting(reader, walk);
  if (reader->in_regex) walk->stack->subject = find_pattern(reader, walk);
}

static struct owner owner_of(void *data, const char *path) {
  struct node_reader *reader = data;
  return node_ownership_of(reader->ownership, path);
}

const struct interpreter node_interpreter = {
    .lives_in = lives_in,
    .generates_code = true,
    .reader_new = reader_new,
    .reader_free = reader_free,
    .prepare = prepare,
    .add_frames = add_frames,
    .owner_of = owner_of,
};
