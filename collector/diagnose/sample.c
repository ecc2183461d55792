#include "collector/diagnose/sample.h"

#define MICROTASK_DISPATCHERS "processTicksAndRejections|RunMicrotasks"
#define NODE_DISPATCHERS "processImmediate|listOnTimeout|" MICROTASK_DISPATCHERS

bool holds_any(const char *text, const char *parts) {
  size_t text_length = text ? strlen(text) : 0;
  for (size_t length; text && parts && *parts; parts += length + (parts[length] == '|')) {
    length = strcspn(parts, "|");
    if (memmem(text, text_length, parts, length)) return true;
  }
  return false;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 29;
}

static const char *keep(struct sample *sample, const char *text) {
  sample->key = mix(sample->key, text ? g_str_hash(text) : 0);
  return text ? g_string_chunk_insert_const(sample->strings, text) : NULL;
}

// V8 hands a promise's value on through builtins of its own, which have no names in a stripped Node.
static bool hands_on_promise(const struct frame *frame) {
  return frame->kind == FRAME_NATIVE &&
         (!frame->function || holds_any(frame->function, "Builtins_Promise|Builtins_Async"));
}

static uint64_t hash_frames(const struct snapshot *snapshot, uint64_t from, uint64_t to) {
  uint64_t base = snapshot->registers[REGISTER_SP], hash = 0;
  if (from < base || to <= from || to - base > snapshot->stack_size) return 0;
  for (uint64_t word, address = from; address + sizeof word <= to; address += sizeof word) {
    memcpy(&word, snapshot->stack + (address - base), sizeof word);
    hash = mix(hash, word) | 1;
  }
  return hash;
}

// The frames from the innermost dispatcher out to uv_run hold the callback's handle, timer or task. Without
// one of Node's, that is all of libuv's frames below the first that is not its own.
static void hash_dispatch(struct sample *sample, struct program *program, const struct stack *stack,
                          const struct snapshot *snapshot) {
  size_t run = program_run_frame(program, stack), first = run;
  if (run == stack->count) return;
  while (first && stack->frames[first - 1].function &&
         g_str_has_prefix(stack->frames[first - 1].function, "uv_"))
    first--;
  if (first == run && first) first--;
  size_t outer = first;
  bool in_microtasks = false, met_microtasks = false;
  for (size_t index = first; index-- && !stack->frames[index].application;) {
    if (!holds_any(stack->frames[index].function, NODE_DISPATCHERS)) continue;
    first = index;
    in_microtasks = holds_any(stack->frames[index].function, MICROTASK_DISPATCHERS);
    if (!met_microtasks) outer = index + in_microtasks;
    met_microtasks |= in_microtasks;
  }
  while (in_microtasks && first > 1 && hands_on_promise(&stack->frames[first - 1])) first--;
  sample->dispatch = hash_frames(snapshot, stack->stack_pointers[first], stack->stack_pointers[run]);
  sample->outer_dispatch = hash_frames(snapshot, stack->stack_pointers[outer], stack->stack_pointers[run]);
}

struct sample *sample_new(struct program *program, pid_t tid, const struct observation *observation,
                          struct peer_cache *peers) {
  struct call call = call_describe(program, tid, observation, peers);
  struct stack stack;
  stack_walk(program->walker, &observation->snapshot, &stack);
  struct sample *sample = g_rc_box_alloc0(sizeof *sample + stack.count * sizeof stack.frames[0]);
  *sample = (struct sample){.time_ns = observation->time_ns,
                            .state = observation->state,
                            .call = call,
                            .phase = program_phase(program, &stack),
                            .in_regex = stack.in_regex,
                            .strings = g_string_chunk_new(1024),
                            .frame_count = stack.count};
  sample->key = mix(mix(mix(sample->state, sample->phase), call.class), (uintptr_t)call.name);
  sample->key = mix(mix(sample->key, call.subject ? g_str_hash(call.subject) : 0),
                    call.child ? g_str_hash(call.child) : 0);
  sample->pattern = keep(sample, stack.in_regex ? stack.subject : NULL);
  for (size_t index = 0; index < stack.count; index++) {
    struct frame *frame = &sample->frames[index];
    *frame = stack.frames[index];
    frame->function = keep(sample, frame->function);
    frame->file = keep(sample, frame->file);
    sample->key = mix(sample->key, (uint64_t)frame->line << 32 | (uint32_t)frame->column);
  }
  hash_dispatch(sample, program, &stack, &observation->snapshot);
  return sample;
}

struct sample *sample_ref(struct sample *sample) {
  return g_rc_box_acquire(sample);
}

static void clear(void *data) {
  struct sample *sample = data;
  g_free(sample->call.subject);
  g_free(sample->call.child);
  g_string_chunk_free(sample->strings);
}

void sample_unref(void *sample) {
  g_rc_box_release_full(sample, clear);
}
