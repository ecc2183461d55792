#include "collector/runtime/node/v8/frames.h"

#include "collector/runtime/node/v8/function.h"

// From the frame pointer. The first holds a JavaScript frame's context, and any other frame's type.
enum { SLOT_MARKER = -8, SLOT_FUNCTION = -16, SLOT_BYTECODE = -32, SLOT_BYTECODE_OFFSET = -40 };
#define REGEXP_ARGUMENT_SLOTS 8
#define FRAMELESS_SLOTS 32

// 0 for a slot that the frame has not pushed yet.
static uint64_t slot(struct v8_reader *reader, const struct machine_frame *machine, int64_t offset) {
  uint64_t address = machine->fp + (uint64_t)offset, word;
  return address >= machine->sp && memory_stack_word(reader->heap.memory, address, &word) ? word : 0;
}

static struct v8_object shared_of(struct v8_heap *heap, uint64_t closure) {
  struct v8_object function = v8_object_at(heap, closure);
  if (function.type < heap->layout->first_function_type || function.type > heap->layout->last_function_type)
    return v8_object_at(heap, 0);
  struct v8_object shared = v8_field(heap, function, heap->layout->function_shared);
  return shared.type == heap->layout->shared_type ? shared : v8_object_at(heap, 0);
}

static struct v8_object claimed_function(struct v8_reader *reader, const struct machine_frame *machine) {
  return shared_of(&reader->heap, slot(reader, machine, SLOT_FUNCTION));
}

static bool owns(struct v8_heap *heap, struct v8_object shared, struct v8_object bytecode) {
  return shared.type == heap->layout->shared_type &&
         v8_shared_bytecode(heap, shared).address == bytecode.address;
}

// If the snapshot's closure has moved, the collector has updated the live stack; and if the frame has
// returned as well, an earlier sample may have seen the same bytecode.
static struct v8_object owner_of(struct v8_reader *reader, const struct machine_frame *machine,
                                 struct v8_object bytecode) {
  struct v8_heap *heap = &reader->heap;
  if (bytecode.type != heap->layout->bytecode_type) return v8_object_at(heap, 0);
  uint64_t *remembered = &reader->bytecode_owners[bytecode.address % G_N_ELEMENTS(reader->bytecode_owners)];
  struct v8_object shared = claimed_function(reader, machine);
  if (!owns(heap, shared, bytecode))
    shared = shared_of(heap, memory_word(heap->memory, machine->fp + (uint64_t)SLOT_FUNCTION));
  if (!owns(heap, shared, bytecode)) shared = v8_object_at(heap, *remembered);
  if (!owns(heap, shared, bytecode)) return v8_object_at(heap, 0);
  *remembered = shared.address + 1;
  return shared;
}

static void add_call(struct v8_frame *frame, struct v8_object shared, int32_t position) {
  if (frame->count < V8_MAX_CALLS) frame->calls[frame->count++] = (struct v8_call){shared, position};
}

static void add_unreadable(struct v8_frame *frame) {
  add_call(frame, (struct v8_object){0, V8_NO_TYPE}, V8_NO_POSITION);
}

static void add_compiled(struct v8_reader *reader, const struct machine_frame *machine,
                         const struct v8_code *code, uint64_t pc, bool interrupted, struct v8_frame *frame) {
  struct v8_heap *heap = &reader->heap;
  if (frame->count == V8_MAX_CALLS) return;
  frame->code = code->header;
  if (code->kind == V8_CODE_BASELINE) {
    add_call(frame, owner_of(reader, machine, code->data),
             v8_baseline_position(heap, code, pc - !interrupted));
    return;
  }
  size_t count = v8_optimised_calls(heap, code, pc, interrupted, frame->calls + frame->count,
                                    V8_MAX_CALLS - frame->count);
  frame->count += count;
  if (count == 0) add_unreadable(frame);
}

// Whether it is this code's frame that the frame pointer points to.
static bool runs_in(struct v8_reader *reader, const struct machine_frame *machine,
                    const struct v8_code *code) {
  struct v8_heap *heap = &reader->heap;
  if (code->kind == V8_CODE_BASELINE)
    return code->data.address &&
           v8_object_at(heap, slot(reader, machine, SLOT_BYTECODE)).address == code->data.address;
  struct v8_object shared = claimed_function(reader, machine);
  return code->kind == V8_CODE_OPTIMISED && shared.address &&
         shared.address == v8_optimised_shared(heap, code).address;
}

static bool add_if_caller(struct v8_reader *reader, const struct machine_frame *machine, uint64_t address,
                          struct v8_frame *frame) {
  struct place place;
  struct v8_code code;
  uint64_t callee;
  if (!locator_find(reader->locator, address, &place) || !place.generated || !place.executable ||
      !arch_call_before(memory_code_reader(reader->heap.memory), address, &callee) ||
      !v8_code_at(&reader->heap, &reader->code_hints, address - 1, &code) || !runs_in(reader, machine, &code))
    return false;
  add_compiled(reader, machine, &code, address, false, frame);
  return true;
}

// Code that has built no frame of its own leaves its compiled caller's return address in the link register,
// or near the stack pointer.
static bool add_hidden_caller(struct v8_reader *reader, const struct machine_frame *machine,
                              struct v8_frame *frame) {
  if (machine->link && add_if_caller(reader, machine, machine->link, frame)) return true;
  uint64_t end = MIN(machine->fp + (uint64_t)SLOT_FUNCTION, machine->sp + FRAMELESS_SLOTS * WORD_BYTES);
  for (uint64_t at = machine->sp, word; at < end && memory_stack_word(reader->heap.memory, at, &word);
       at += WORD_BYTES)
    if (add_if_caller(reader, machine, arch_return_address(word), frame)) return true;
  return false;
}

// For a frame whose own code is not what the program counter is in, as with every interpreted one.
static void add_frame_owner(struct v8_reader *reader, const struct machine_frame *machine,
                            struct v8_frame *frame) {
  struct v8_heap *heap = &reader->heap;
  if (!v8_is_pointer(slot(reader, machine, SLOT_MARKER)) ||
      !v8_is_pointer(slot(reader, machine, SLOT_FUNCTION)))
    return;
  struct v8_object claimed = claimed_function(reader, machine);
  struct v8_object bytecode = v8_object_at(heap, slot(reader, machine, SLOT_BYTECODE));
  // A builtin's own frame, whose slots may hold anything left there by an earlier call.
  if (claimed.type != V8_NO_TYPE && !v8_shared_has_script(heap, claimed)) return;
  if (add_hidden_caller(reader, machine, frame)) return;
  uint64_t offset = slot(reader, machine, SLOT_BYTECODE_OFFSET);
  int32_t position = V8_NO_POSITION;
  // The offset counts from the tagged pointer to the array.
  if (bytecode.type == heap->layout->bytecode_type && offset && v8_is_small_integer(offset))
    position = v8_bytecode_position(heap, bytecode,
                                    (int64_t)v8_small_integer(offset) + 1 - heap->layout->bytecode_data);
  add_call(frame, owner_of(reader, machine, bytecode), position);
}

struct v8_object v8_frame_pattern(struct v8_reader *reader, const struct machine_frame *machine) {
  struct v8_heap *heap = &reader->heap;
  for (int i = 0; i < REGEXP_ARGUMENT_SLOTS; i++) {
    struct v8_object argument =
        v8_object_at(heap, slot(reader, machine, FRAME_RECORD_BYTES + i * WORD_BYTES));
    if (argument.type == heap->layout->regexp_type)
      return v8_field(heap, argument, heap->layout->regexp_source);
    if (argument.type == heap->layout->regexp_data_type)
      return v8_field(heap, argument, heap->layout->regexp_data_source);
  }
  return v8_object_at(heap, 0);
}

// A function that was interrupted on its way in or out has no frame, and the frame pointer is its caller's.
static void read_interrupted(struct v8_reader *reader, const struct machine_frame *machine,
                             const struct v8_code *code, struct v8_frame *frame) {
  bool framed = runs_in(reader, machine, code);
  if (framed || code->kind == V8_CODE_OPTIMISED)
    add_compiled(reader, machine, code, machine->pc, true, frame);
  // A closure that has moved proves nothing either way, and the frame is most likely the code's own.
  if (!framed && claimed_function(reader, machine).type != V8_NO_TYPE)
    add_frame_owner(reader, machine, frame);
}

static void read_generated(struct v8_reader *reader, const struct machine_frame *machine,
                           struct v8_frame *frame) {
  uint64_t address = machine_frame_instruction(machine), marker = slot(reader, machine, SLOT_MARKER);
  // Of generated code, only regular expressions and WebAssembly have frames with a type.
  bool typed = marker && marker < 256 && marker % 2 == 0;
  struct v8_code code = {.kind = V8_CODE_REGEXP};
  if (typed && (int64_t)marker / 2 == reader->heap.layout->wasm_frame)
    frame->foreign = V8_WASM;
  else if (typed ? (int64_t)marker / 2 != reader->heap.layout->regexp_frame
                 : !v8_code_at(&reader->heap, &reader->code_hints, address, &code))
    add_unreadable(frame);
  else if (code.kind == V8_CODE_REGEXP)
    frame->foreign = V8_REGEXP;
  else if (code.kind == V8_CODE_OTHER)
    add_frame_owner(reader, machine, frame);
  else if (machine->interrupted)
    read_interrupted(reader, machine, &code, frame);
  else
    add_compiled(reader, machine, &code, machine->pc, false, frame);
}

// False for a frame that is not worth remembering: one that was interrupted is seldom met at the same spot.
static bool key_of(struct v8_reader *reader, const struct machine_frame *machine, const struct place *place,
                   struct v8_frame_key *key) {
  if (machine->interrupted || !v8_is_pointer(slot(reader, machine, SLOT_MARKER)) ||
      !v8_is_pointer(slot(reader, machine, SLOT_FUNCTION)))
    return false;
  if (!reader->cache) reader->cache = v8_frame_cache_new();
  *key = (struct v8_frame_key){.pc = machine->pc};
  uint64_t bytecode = slot(reader, machine, SLOT_BYTECODE),
           offset = slot(reader, machine, SLOT_BYTECODE_OFFSET);
  if (!place->generated && v8_is_pointer(bytecode) && v8_is_small_integer(offset))
    *key = (struct v8_frame_key){machine->pc, bytecode, offset};
  return true;
}

// Only an answer that follows from the key and the closure, with no help from the rest of the stack.
static void remember(struct v8_reader *reader, const struct machine_frame *machine, const struct place *place,
                     struct v8_frame_key key, const struct v8_frame *frame) {
  struct v8_frame_answer answer = {
      .shared = claimed_function(reader, machine).address, .code = frame->code, .count = frame->count};
  if (!answer.shared || frame->foreign || frame->count > V8_MAX_CACHED_CALLS ||
      place->generated != (frame->code != 0))
    return;
  if (frame->count && frame->calls[frame->count - 1].shared.address != answer.shared) return;
  for (size_t i = 0; i < frame->count; i++) {
    if (frame->calls[i].shared.type == V8_NO_TYPE || frame->calls[i].position == V8_NO_POSITION) return;
    answer.calls[i] = frame->calls[i];
  }
  v8_frame_cache_add(reader->cache, &reader->heap, key, &answer);
}

static bool find_place(struct v8_reader *reader, const struct machine_frame *machine, struct place *place) {
  return machine->chained && locator_find(reader->locator, machine_frame_instruction(machine), place);
}

void v8_frames_expect(struct v8_reader *reader, const struct machine_stack *stack) {
  for (const struct machine_frame *machine = stack->frames; machine < stack->frames + stack->count;
       machine++) {
    struct place place;
    struct v8_frame_key key;
    if (find_place(reader, machine, &place) && key_of(reader, machine, &place, &key))
      v8_frame_cache_expect(reader->cache, &reader->heap, key, slot(reader, machine, SLOT_FUNCTION));
  }
}

void v8_frame_read(struct v8_reader *reader, const struct machine_frame *machine, struct v8_frame *frame) {
  frame->count = frame->code = 0;
  frame->foreign = V8_NOT_FOREIGN;
  struct place place;
  struct v8_frame_key key;
  if (!find_place(reader, machine, &place)) return;
  bool keyed = key_of(reader, machine, &place, &key);
  const struct v8_frame_answer *answer =
      keyed ? v8_frame_cache_find(reader->cache, &reader->heap, key, slot(reader, machine, SLOT_FUNCTION))
            : NULL;
  if (answer) {
    frame->code = answer->code;
    for (; frame->count < answer->count; frame->count++)
      frame->calls[frame->count] = answer->calls[frame->count];
    return;
  }
  if (place.generated)
    read_generated(reader, machine, frame);
  else
    add_frame_owner(reader, machine, frame);
  if (keyed) remember(reader, machine, &place, key, frame);
}

void v8_reader_clear(struct v8_reader *reader) {
  g_clear_pointer(&reader->cache, v8_frame_cache_free);
}
