#include "collector/runtime/python/frames.h"

#include <string.h>

#define MAX_FRAMES 4096
#define MAX_ATTEMPTS 4
// A loop of short calls can look the same twice by chance, so the innermost frames are read more often.
#define RECHECKED_FRAMES 4
#define RECHECKS 4
#define MAX_OPERANDS 12
#define SECOND_LOOKS 6
#define MAX_LOOK_BYTES 512
#define THREAD_BYTES 512
#define HEADER_BYTES 112
#define INSTRUCTION_BYTES 2
// From 3.14 the low bits of a reference on the stack say how it is counted.
#define REFERENCE_TAGS UINT64_C(3)

enum { OWNED_BY_GENERATOR = 1, OWNED_BY_EVALUATOR = 3 };
enum { FRAME_TOP = 64 };
enum { V310_DEPTH = 80, V310_GENERATOR = 88, V310_EXECUTING = 0, V311_IS_ENTRY = 68 };
enum { V311_FUNCTION = 0, FRAME_FUNCTION = 16 };
enum { METHOD_FUNCTION = 16, FUNCTION_CODE = 48 };

// The start of a frame, which we read in one piece so that its fields belong together.
struct header {
  uint8_t bytes[HEADER_BYTES];
};

static uint64_t header_word(const struct header *header, uint64_t offset) {
  uint64_t word = 0;
  if (offset <= HEADER_BYTES - sizeof word) memcpy(&word, header->bytes + offset, sizeof word);
  return word;
}

static size_t header_size(const struct python_layout *layout) {
  return MIN(layout->frame_locals, HEADER_BYTES);
}

static uint8_t owner_in(const struct python_layout *layout, const struct header *header) {
  return header->bytes[MIN(layout->frame_owner, HEADER_BYTES - 1)];
}

static struct python_frame frame_from(const struct python_layout *layout, uint64_t address,
                                      const struct header *header) {
  struct python_frame frame = {.address = address,
                               .previous = header_word(header, layout->frame_previous),
                               .code_address = header_word(header, layout->frame_code) & ~REFERENCE_TAGS,
                               .instruction = header_word(header, layout->frame_instruction)};
  if (layout->minor == 10) {
    frame.instruction = (uint32_t)frame.instruction;
    frame.generator = header_word(header, V310_GENERATOR);
    frame.finished = owner_in(layout, header) != V310_EXECUTING;
  } else if (owner_in(layout, header) == OWNED_BY_GENERATOR) {
    frame.generator = address - layout->generator_frame;
  }
  return frame;
}

static int64_t offset_of(const struct python_layout *layout, const struct python_frame *frame) {
  return layout->minor == 10
             ? (int64_t)(int32_t)frame->instruction * INSTRUCTION_BYTES
             : (int64_t)(frame->instruction - frame->code_address - layout->code_instructions);
}

// From 3.12 the evaluator's record is a frame that runs nothing.
static bool is_record(const struct python_layout *layout, const struct header *header) {
  return layout->minor >= 12 && owner_in(layout, header) >= OWNED_BY_EVALUATOR;
}

static uint64_t innermost_frame(struct python_heap *heap, uint64_t thread) {
  const struct python_layout *layout = heap->layout;
  return layout->thread_frame
             ? python_field(heap, thread, layout->thread_frame)
             : python_field(heap, python_field(heap, thread, layout->thread_call), layout->call_frame);
}

static uint64_t slot_address(const struct python_heap *heap, const struct python_frame *frame,
                             uint64_t slot) {
  return frame->address + heap->layout->frame_locals + slot * WORD_BYTES;
}

static bool read_header(struct python_heap *heap, uint64_t address, struct header *header) {
  *header = (struct header){0};
  return address % WORD_BYTES == 0 && memory_read(heap->memory, address, header, header_size(heap->layout));
}

uint64_t python_frames_anchor(struct python_heap *heap, uint64_t thread) {
  uint64_t address = innermost_frame(heap, thread);
  if (heap->layout->thread_call) return address ? python_field(heap, thread, heap->layout->thread_call) : 0;
  struct header header;
  for (int i = 0; i < MAX_FRAMES && read_header(heap, address, &header);
       i++, address = header_word(&header, heap->layout->frame_previous))
    if (is_record(heap->layout, &header)) return address;
  return 0;
}

// False unless the chain leads to a frame that is the thread's first.
static bool follow_chain(struct python_heap *heap, uint64_t thread, GArray *frames) {
  const struct python_layout *layout = heap->layout;
  uint64_t call = layout->minor < 12 ? python_field(heap, thread, layout->thread_call) : 0;
  uint64_t address = innermost_frame(heap, thread);
  g_array_set_size(frames, 0);
  // Frames that were read at different moments can form a ring, which leads back to an earlier landmark.
  for (uint64_t i = 0, landmark = 0; address && i < MAX_FRAMES; i++) {
    struct header header;
    if (address == landmark || !read_header(heap, address, &header)) return false;
    if ((i & (i - 1)) == 0) landmark = address;
    struct python_frame frame = frame_from(layout, address, &header);
    if (layout->minor == 10 || (layout->minor == 11 && header.bytes[V311_IS_ENTRY])) {
      frame.anchor = (struct python_anchor){call + layout->call_previous,
                                            python_field(heap, call, layout->call_previous)};
      call = frame.anchor.word;
    }
    if (!is_record(layout, &header)) {
      g_array_append_val(frames, frame);
    } else if (frames->len && !g_array_index(frames, struct python_frame, frames->len - 1).anchor.address) {
      g_array_index(frames, struct python_frame, frames->len - 1).anchor =
          (struct python_anchor){address + layout->frame_previous, frame.previous};
    }
    address = frame.previous;
  }
  if (address || frames->len == 0) return true;
  // A frame that has yielded or returned no longer points to its caller, so some records are then left over.
  // Their chain ends inside the thread's own structure, and a greenlet puts one record of its own before it.
  const struct python_frame *first = &g_array_index(frames, struct python_frame, frames->len - 1);
  return first->anchor.address && !first->generator &&
         (layout->minor >= 12 || call - thread < THREAD_BYTES ||
          python_field(heap, call, layout->call_previous) - thread < THREAD_BYTES);
}

// Reads each frame again, `times` over. One that has moved on may since have called something else. Returns
// how many frames lie inside such a one, or are no longer there at all.
static size_t count_changed(struct python_heap *heap, const struct python_frame *frames, size_t count,
                            size_t times) {
  uint64_t addresses[STACK_MAX_FRAMES];
  static uint8_t again[STACK_MAX_FRAMES * HEADER_BYTES];
  size_t size = header_size(heap->layout), reads = MIN(count * times, STACK_MAX_FRAMES), changed = 0;
  if (!reads) return 0;
  for (size_t i = 0; i < reads; i++) addresses[i] = frames[i % count].address;
  memory_read_afresh(heap->memory, addresses, reads, again, size);
  for (size_t i = 0; i < reads; i++) {
    const struct python_frame *before = &frames[i % count];
    struct header header = {0};
    memcpy(header.bytes, again + i * size, size);
    struct python_frame now = frame_from(heap->layout, before->address, &header);
    bool left = now.code_address != before->code_address || now.previous != before->previous ||
                now.finished || before->finished;
    if (left || now.instruction != before->instruction) changed = MAX(changed, i % count + left);
  }
  return changed;
}

static size_t count_unsteady(struct python_heap *heap, const struct python_frame *frames, size_t count) {
  size_t unsteady = count_changed(heap, frames, count, 1);
  for (size_t more = 1; more && unsteady < count; unsteady += more)
    more = count_changed(heap, frames + unsteady, MIN(count - unsteady, RECHECKED_FRAMES), RECHECKS);
  return unsteady;
}

// The address of the operand that shows what the caller is calling, if that is this callee; otherwise 0.
static uint64_t find_callee(struct python_heap *heap, const struct python_frame *caller,
                            const struct python_frame *callee) {
  // A coroutine is among the operands while it is awaited. A call pops its own, which stay just above the
  // top.
  uint64_t wanted = callee->generator, first = 0, count = MAX_OPERANDS;
  if (!wanted && heap->layout->minor > 10 && !callee->anchor.address) {
    wanted = python_field(heap, callee->address, heap->layout->minor == 11 ? V311_FUNCTION : FRAME_FUNCTION) &
             ~REFERENCE_TAGS;
    first = python_frame_depth(heap, caller);
    count = 2;
  }
  for (uint64_t i = first; wanted && first < INT16_MAX && i < first + count; i++)
    if (python_frame_operand(heap, caller, i) == wanted)
      return slot_address(heap, caller, caller->code->local_count + i);
  return 0;
}

// Proves a call that is too short to stay put while it is checked. Even one read can straddle a change, so
// the caller must be caught a second time at that instruction with that operand.
static bool proves_call(struct python_heap *heap, const struct python_frame *caller,
                        const struct python_frame *callee) {
  uint64_t operand =
      caller->code && callee->code && !callee->finished ? find_callee(heap, caller, callee) : 0;
  uint64_t start = caller->address + heap->layout->frame_instruction, size = operand + WORD_BYTES - start;
  if (!operand || size > MAX_LOOK_BYTES) return false;
  uint64_t addresses[SECOND_LOOKS], looks[SECOND_LOOKS * MAX_LOOK_BYTES / WORD_BYTES],
      words = size / WORD_BYTES;
  for (size_t i = 0; i < SECOND_LOOKS; i++) addresses[i] = start;
  memory_read_afresh(heap->memory, addresses, SECOND_LOOKS, (uint8_t *)looks, size);
  for (size_t i = 0; i < SECOND_LOOKS; i++)
    if ((uint32_t)looks[i * words] == (uint32_t)caller->instruction &&
        looks[(i + 1) * words - 1] == memory_word(heap->memory, operand))
      return true;
  return false;
}

static void find_code(struct python_heap *heap, struct python_codes *codes, struct python_frame *frame) {
  frame->code = python_codes_get(codes, heap, frame->code_address);
  int64_t offset = offset_of(heap->layout, frame);
  // A frame that has not begun points just before its code.
  if (frame->code &&
      (offset < -INSTRUCTION_BYTES || (offset > 0 && (uint64_t)offset >= frame->code->instruction_bytes)))
    frame->code = NULL;
}

// A frame that has returned stays in memory until another takes its place, still at its last instruction.
static bool has_returned(struct python_heap *heap, const struct python_frame *frame) {
  uint8_t opcode;
  return heap->layout->minor > 10 && offset_of(heap->layout, frame) >= 0 &&
         memory_read(heap->memory, frame->instruction, &opcode, 1) &&
         memchr(heap->layout->return_opcodes, opcode, sizeof heap->layout->return_opcodes);
}

void python_frames_read(struct python_heap *heap, struct python_codes *codes, uint64_t thread,
                        GArray *frames) {
  for (int attempt = 1; !follow_chain(heap, thread, frames); attempt++) {
    g_array_set_size(frames, 0);
    if (attempt == MAX_ATTEMPTS) return;
    memory_forget(heap->memory);
  }
  if (frames->len == 0) return;
  struct python_frame *all = (struct python_frame *)frames->data;
  int64_t began_us = g_get_monotonic_time();
  size_t gone = count_unsteady(heap, all, frames->len);
  for (size_t i = 0; i < frames->len; i++) python_codes_expect(codes, heap, all[i].code_address);
  for (size_t i = 0; i < frames->len; i++) find_code(heap, codes, &all[i]);
  while (gone > 0 && gone < frames->len && proves_call(heap, &all[gone], &all[gone - 1])) gone--;
  // Other code may by now have the address of a frame's, unless that frame is still there.
  size_t stale =
      g_get_monotonic_time() - began_us > PYTHON_PROMPT_US ? count_changed(heap, all, frames->len, 1) : 0;
  gone = MAX(gone, stale);
  while (gone < frames->len && all[gone].code && has_returned(heap, &all[gone])) gone++;
  g_array_remove_range(frames, 0, (guint)gone);
}

bool python_frame_of_generator(struct python_heap *heap, struct python_codes *codes, uint64_t generator,
                               struct python_frame *frame) {
  const struct python_layout *layout = heap->layout;
  uint64_t address = layout->minor == 10 ? python_field(heap, generator, layout->generator_frame)
                                         : generator + layout->generator_frame;
  struct header header;
  if (!read_header(heap, address, &header)) return false;
  *frame = frame_from(layout, address, &header);
  find_code(heap, codes, frame);
  return frame->generator == generator && frame->code;
}

bool python_frame_of_function(struct python_heap *heap, struct python_codes *codes, uint64_t callable,
                              struct python_frame *frame) {
  uint64_t function =
      python_is(heap, callable, "method") ? python_field(heap, callable, METHOD_FUNCTION) : callable;
  uint64_t code = python_is(heap, function, "function") ? python_field(heap, function, FUNCTION_CODE) : 0;
  uint64_t before_start =
      heap->layout->minor == 10 ? UINT32_MAX : code + heap->layout->code_instructions - INSTRUCTION_BYTES;
  *frame = (struct python_frame){.code_address = code, .instruction = before_start};
  find_code(heap, codes, frame);
  return frame->code;
}

int32_t python_frame_line(const struct python_heap *heap, const struct python_frame *frame) {
  return python_code_line(frame->code, heap->layout->minor, offset_of(heap->layout, frame));
}

static uint64_t slot_value(struct python_heap *heap, const struct python_frame *frame, uint64_t slot) {
  return memory_word(heap->memory, slot_address(heap, frame, slot)) & ~REFERENCE_TAGS;
}

uint64_t python_frame_local(struct python_heap *heap, const struct python_frame *frame, const char *name) {
  int64_t slot = frame->code ? python_code_slot(frame->code, name) : -1;
  return slot < 0 ? 0 : python_uncell(heap, slot_value(heap, frame, (uint64_t)slot));
}

void python_frame_watch_local(struct python_heap *heap, const struct python_frame *frame, const char *name,
                              uint64_t *values, size_t count) {
  int64_t slot = python_code_slot(frame->code, name);
  uint64_t addresses[STACK_MAX_FRAMES];
  for (size_t i = 0; i < count; i++) addresses[i] = slot < 0 ? 0 : slot_address(heap, frame, (uint64_t)slot);
  memory_read_afresh(heap->memory, addresses, count, (uint8_t *)values, sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] &= ~REFERENCE_TAGS;
}

uint64_t python_frame_operand(struct python_heap *heap, const struct python_frame *frame, uint64_t index) {
  return slot_value(heap, frame, frame->code->local_count + index);
}

uint64_t python_frame_depth(struct python_heap *heap, const struct python_frame *frame) {
  const struct python_layout *layout = heap->layout;
  if (layout->minor == 10) return (uint32_t)python_field(heap, frame->address, V310_DEPTH);
  uint64_t top = python_field(heap, frame->address, FRAME_TOP);
  // It is an index until 3.13, and then a pointer.
  return (layout->minor < 14 ? (uint32_t)top : (top - frame->address - layout->frame_locals) / WORD_BYTES) -
         frame->code->local_count;
}
