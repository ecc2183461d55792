#include "collector/stack/stack.h"

#include <string.h>

#include "collector/runtime/node/v8/frames.h"
#include "collector/runtime/node/v8/function.h"
#include "collector/stack/native.h"
#include "collector/stack/unwind.h"

#define MAX_PATTERN_UNITS 512

struct stack_walker {
  struct proc *proc;
  const char *const *source_map_folders;
  struct locator *locator;
  struct native_names *names;
  struct v8_reader v8;
  struct v8_scripts *scripts;
  // Of the latest walk.
  GStringChunk *strings;
  GArray *functions, *frames;
};

// A JavaScript function, and the machine frame that it runs in.
struct running_function {
  size_t machine_index;
  struct v8_function function;
};

struct placed_frame {
  struct frame frame;
  uint64_t address, stack_pointer;
};

// Walkers share the cache of memory, and images, in which libdw's caches are not made for threads.
static GMutex turn;

struct stack_walker *stack_walker_new(struct proc *proc, const char *const *source_map_folders) {
  struct stack_walker *walker = g_new0(struct stack_walker, 1);
  walker->proc = proc;
  walker->source_map_folders = source_map_folders;
  walker->locator = walker->v8.locator = locator_new(proc);
  walker->names = native_names_new(proc, walker->locator);
  walker->scripts = v8_scripts_new();
  walker->strings = g_string_chunk_new(4096);
  walker->functions = g_array_new(false, false, sizeof(struct running_function));
  walker->frames = g_array_new(false, false, sizeof(struct placed_frame));
  return walker;
}

void stack_walker_free(struct stack_walker *walker) {
  if (!walker) return;
  g_array_unref(walker->frames);
  g_array_unref(walker->functions);
  g_string_chunk_free(walker->strings);
  v8_scripts_free(walker->scripts);
  native_names_free(walker->names);
  locator_free(walker->locator);
  g_free(walker);
}

static const struct v8_layout *layout_of(struct stack_walker *walker) {
  struct image *v8 = locator_v8(walker->locator);
  return v8 ? v8_layout_of(v8) : NULL;
}

void stack_walker_prepare(struct stack_walker *walker) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  locator_begin(walker->locator);
  locator_refresh(walker->locator);
  layout_of(walker);
  size_t count;
  const struct mapping *mappings = proc_mappings(walker->proc, &count);
  bool program_seen = false;
  for (size_t i = 0; i < count; i++) {
    struct place place;
    if (!mappings[i].executable || !locator_find(walker->locator, mappings[i].start, &place) || !place.image)
      continue;
    // The program itself comes first. Most libraries are small, and never on a stack.
    if (!program_seen || place.image == locator_v8(walker->locator))
      native_names_prepare(walker->names, &place);
    program_seen = true;
  }
  locator_drop_pages(walker->locator);
}

// All that needs V8's heap comes first, before anything slow gives it time to change.
static void read_javascript(struct stack_walker *walker, struct memory *memory,
                            const struct machine_stack *machine, enum v8_foreign *foreign) {
  struct v8_heap *heap = &walker->v8.heap;
  *heap = (struct v8_heap){.memory = memory, .layout = layout_of(walker)};
  for (size_t i = 0; i < machine->count && heap->layout; i++) {
    struct v8_frame frame;
    v8_frame_read(&walker->v8, &machine->frames[i], &frame);
    for (size_t call = 0; call < frame.count; call++) {
      GArray *functions = walker->functions;
      if (functions->len)
        v8_function_name_by_call(
            heap, walker->strings,
            &g_array_index(functions, struct running_function, functions->len - 1).function,
            frame.calls[call]);
      struct running_function running = {
          i, v8_function_read(heap, walker->scripts, walker->strings, frame.calls[call])};
      g_array_append_val(functions, running);
    }
    foreign[i] = frame.foreign;
  }
}

static void add_frame(struct stack_walker *walker, struct frame frame, const struct machine_frame *machine) {
  struct placed_frame placed = {frame, machine->pc, machine->sp};
  g_array_append_val(walker->frames, placed);
}

static void add_function(struct stack_walker *walker, const struct v8_function *function,
                         const struct machine_frame *machine) {
  struct frame frame = {.kind = FRAME_UNREADABLE};
  if (function->script)
    frame = v8_function_describe(
        function, v8_script_map(walker->scripts, function->script, walker->proc, walker->source_map_folders));
  add_frame(walker, frame, machine);
}

// The interpreter's own code stands for the function that it runs, and adds nothing beside it.
static bool is_interpreter(const struct frame *frame) {
  const char *name = frame->function;
  return !name || g_str_has_prefix(name, "Builtins_InterpreterEntry") ||
         g_str_has_prefix(name, "Builtins_InterpreterEnterAt") || g_str_has_suffix(name, "Handler");
}

static void add_native(struct stack_walker *walker, const struct machine_frame *machine, bool runs_javascript,
                       struct stack *stack) {
  size_t count;
  const struct frame *frames = native_names_at(walker->names, machine_frame_instruction(machine), &count);
  for (size_t i = 0; i < count; i++) {
    if (runs_javascript && is_interpreter(&frames[i])) continue;
    // An expression is interpreted the first time that it runs.
    if (frames[i].function && g_str_has_prefix(frames[i].function, "v8::internal::IrregexpInterpreter::"))
      stack->in_regex = true;
    add_frame(walker, frames[i], machine);
  }
}

static void name_frames(struct stack_walker *walker, const struct machine_stack *machine,
                        const enum v8_foreign *foreign, struct stack *stack) {
  static const char *const labels[] = {[V8_REGEXP] = "(regular expression)", [V8_WASM] = "WebAssembly"};
  const struct running_function *functions = (const struct running_function *)walker->functions->data;
  size_t next = 0;
  for (size_t i = 0; i < machine->count; i++) {
    const struct machine_frame *frame = &machine->frames[i];
    size_t first = next;
    while (next < walker->functions->len && functions[next].machine_index == i) next++;
    stack->in_regex |= foreign[i] == V8_REGEXP;
    if (foreign[i])
      add_frame(walker, (struct frame){.kind = FRAME_NATIVE, .function = labels[foreign[i]]}, frame);
    else
      add_native(walker, frame, next > first, stack);
    for (; first < next; first++) add_function(walker, &functions[first].function, frame);
  }
}

// It was passed to the compiled expression, or to one of the builtins between that and its JavaScript caller.
static const char *find_pattern(struct stack_walker *walker, const struct machine_stack *machine) {
  if (walker->functions->len == 0) return NULL;
  size_t caller = g_array_index(walker->functions, struct running_function, 0).machine_index;
  for (size_t i = 0; i < caller; i++) {
    if (!machine->frames[i].chained) continue;
    struct v8_object source = v8_frame_pattern(&walker->v8, &machine->frames[i]);
    g_autofree char *pattern = v8_string_text(&walker->v8.heap, source, 0, MAX_PATTERN_UNITS);
    if (pattern) return g_string_chunk_insert(walker->strings, pattern);
  }
  return NULL;
}

static void keep_both_ends(const GArray *frames, struct stack *stack) {
  enum { INNERMOST = STACK_MAX_FRAMES - OUTERMOST_FRAMES_KEPT };
  stack->count = MIN(frames->len, STACK_MAX_FRAMES);
  size_t left_out = frames->len - stack->count;
  for (size_t i = 0; i < stack->count; i++) {
    struct placed_frame placed = g_array_index(frames, struct placed_frame, i < INNERMOST ? i : i + left_out);
    if (left_out && i == INNERMOST) placed = (struct placed_frame){.frame.kind = FRAME_UNREADABLE};
    stack->frames[i] = placed.frame;
    stack->addresses[i] = placed.address;
    stack->stack_pointers[i] = placed.stack_pointer;
  }
}

void stack_walk(struct stack_walker *walker, const struct snapshot *snapshot, struct stack *stack) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  g_string_chunk_clear(walker->strings);
  g_array_set_size(walker->functions, 0);
  g_array_set_size(walker->frames, 0);
  native_names_trim(walker->names);
  v8_scripts_begin(walker->scripts);
  locator_begin(walker->locator);
  struct memory *memory = memory_begin(walker->proc, snapshot);

  struct machine_stack machine;
  enum v8_foreign foreign[STACK_MAX_FRAMES] = {0};
  unwind(walker->locator, memory, snapshot, &machine);
  stack->complete = machine.complete;
  stack->in_regex = false;
  stack->subject = stack->trigger = stack->task = NULL;
  stack->request = (struct request){0};
  read_javascript(walker, memory, &machine, foreign);
  name_frames(walker, &machine, foreign, stack);
  if (stack->in_regex) stack->subject = find_pattern(walker, &machine);
  keep_both_ends(walker->frames, stack);
}

bool stack_describe_function(struct stack_walker *walker, uint64_t address, struct frame *frame) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  struct place place;
  size_t count = 0;
  locator_begin(walker->locator);
  if (!locator_find_code(walker->locator, address, &place) || place.generated) return false;
  const struct frame *frames = native_names_at(walker->names, address, &count);
  if (count) *frame = frames[count - 1];
  return count > 0;
}
