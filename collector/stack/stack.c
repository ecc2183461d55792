#include "collector/stack/stack.h"

#include "collector/stack/interpreter.h"
#include "collector/stack/native.h"

struct stack_walker {
  struct stack_options options;
  struct ownership *ownership;
  struct interpreted_process process;
  const struct interpreter *interpreter;
  void *reader;
  struct native_names *names;
  // Of the latest walk.
  GStringChunk *strings;
  GArray *frames;
};

struct placed_frame {
  struct frame frame;
  uint64_t address, stack_pointer, kept_at;
};

// Walkers share the cache of memory, and images, in which libdw's caches are not made for threads.
static GMutex turn;

struct stack_walker *stack_walker_new(struct proc *proc, const struct stack_options *options) {
  struct stack_walker *walker = g_new0(struct stack_walker, 1);
  if (options) walker->options = *options;
  walker->ownership = ownership_new(proc, walker->options.application);
  walker->process = (struct interpreted_process){.proc = proc,
                                                 .locator = locator_new(proc),
                                                 .options = &walker->options,
                                                 .ownership = walker->ownership,
                                                 .notes = g_queue_new()};
  walker->names = native_names_new(&walker->process, NULL, NULL);
  walker->strings = g_string_chunk_new(4096);
  walker->frames = g_array_new(false, false, sizeof(struct placed_frame));
  return walker;
}

void stack_walker_free(struct stack_walker *walker) {
  if (!walker) return;
  g_array_unref(walker->frames);
  g_string_chunk_free(walker->strings);
  native_names_free(walker->names);
  if (walker->interpreter) walker->interpreter->reader_free(walker->reader);
  g_queue_free_full(walker->process.notes, g_free);
  locator_free(walker->process.locator);
  ownership_free(walker->ownership);
  g_free(walker);
}

void stack_walker_set_interpreter(struct stack_walker *walker, const struct interpreter *interpreter) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  if (interpreter == walker->interpreter) return;
  native_names_free(walker->names);
  if (walker->interpreter) walker->interpreter->reader_free(walker->reader);
  walker->interpreter = interpreter;
  locator_set_interpreter(walker->process.locator, interpreter);
  walker->reader = interpreter ? interpreter->reader_new(&walker->process) : NULL;
  walker->names = native_names_new(&walker->process, interpreter, walker->reader);
}

char *stack_walker_take_note(struct stack_walker *walker) {
  return g_queue_pop_head(walker->process.notes);
}

void stack_walker_prepare(struct stack_walker *walker) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  struct locator *locator = walker->process.locator;
  locator_begin(locator);
  locator_refresh(locator);
  if (walker->interpreter && walker->interpreter->prepare) walker->interpreter->prepare(walker->reader);
  size_t count;
  const struct mapping *mappings = proc_mappings(walker->process.proc, &count);
  for (size_t i = 0; i < count; i++) {
    struct place place;
    if (!mappings[i].executable || !locator_find(locator, mappings[i].start, &place) || !place.image)
      continue;
    // Most libraries are small, and never on a stack.
    if (ownership_is_program(walker->ownership, place.path) || place.image == locator_interpreter(locator))
      native_names_prepare(walker->names, &place);
  }
  locator_drop_pages(locator);
}

const struct frame *walk_native_frames(struct walk *walk, const struct machine_frame *machine,
                                       size_t *count) {
  return native_names_at(walk->walker->names, machine_frame_instruction(machine), count);
}

void walk_add_frame(struct walk *walk, struct frame frame, const struct machine_frame *machine) {
  struct placed_frame placed = {.frame = frame};
  if (machine) placed = (struct placed_frame){frame, machine->pc, machine->sp, machine->kept_at};
  g_array_append_val(walk->walker->frames, placed);
}

static void add_native_frames(struct walk *walk) {
  for (size_t i = 0; i < walk->machine->count; i++) {
    size_t count;
    const struct frame *frames = walk_native_frames(walk, &walk->machine->frames[i], &count);
    for (size_t call = 0; call < count; call++) walk_add_frame(walk, frames[call], &walk->machine->frames[i]);
  }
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
    stack->kept_at[i] = placed.kept_at;
  }
}

void stack_walk(struct stack_walker *walker, const struct snapshot *snapshot, struct stack *stack) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  g_string_chunk_clear(walker->strings);
  g_array_set_size(walker->frames, 0);
  native_names_trim(walker->names);
  locator_begin(walker->process.locator);
  struct memory *memory = memory_begin(walker->process.proc, snapshot);

  struct machine_stack machine;
  unwind(walker->process.locator, memory, snapshot, &machine);
  stack->complete = machine.complete;
  stack->subject = stack->file = stack->trigger = stack->task = NULL;
  stack->request = (struct request){0};
  struct walk walk = {snapshot, &machine, memory, walker->strings, stack, walker};
  if (walker->interpreter)
    walker->interpreter->add_frames(walker->reader, &walk);
  else
    add_native_frames(&walk);
  keep_both_ends(walker->frames, stack);
}

void stack_walker_visit(struct stack_walker *walker, const struct interpreter *interpreter,
                        void (*visit)(void *reader, struct walk *walk, void *context), void *context) {
  static const struct snapshot none;
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  if (walker->interpreter != interpreter) return;
  g_string_chunk_clear(walker->strings);
  locator_begin(walker->process.locator);
  struct walk walk = {
      .memory = memory_begin(walker->process.proc, &none), .strings = walker->strings, .walker = walker};
  visit(walker->reader, &walk, context);
}

bool stack_describe_function(struct stack_walker *walker, uint64_t address, struct frame *frame) {
  g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&turn);
  struct place place;
  size_t count = 0;
  locator_begin(walker->process.locator);
  if (!locator_find_code(walker->process.locator, address, &place) || place.generated) return false;
  const struct frame *frames = native_names_at(walker->names, address, &count);
  if (count) *frame = frames[count - 1];
  return count > 0;
}
