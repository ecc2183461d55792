#include "collector/runtime/node/v8/code.h"

#include "collector/runtime/node/v8/exits.h"

#define MAX_CODE_BYTES (2u << 20)
#define SCAN_BYTES 4096u
#define CODE_KIND_MASK 15
#define MAX_TABLE_BYTES (8u << 20)

enum {
  STREAM_CODE = 8,
  STREAM_RELOCATIONS = 16,
  OLD_CODE_RELOCATIONS = 8,
  WRAPPER_SHARED = 8,
  SHARED_DATA = 8
};
// The first four bytecodes widen the next one's operands; the second pair stands in for them at a breakpoint.
enum { PREFIX_BYTECODES = 4 };
// An entry of the inlining table: the position of the call, then the callee's index among the literals.
enum { INLINING_BYTES = 16, INLINING_LITERAL = 8 };

static bool is_header(struct v8_heap *heap, uint64_t map) {
  const struct v8_layout *layout = heap->layout;
  return v8_map_type(heap, map) ==
         (layout->instruction_stream_type == V8_ABSENT ? layout->code_type : layout->instruction_stream_type);
}

// Bytecode is wrapped when each function has its own copy of the interpreter's entry.
static struct v8_object as_bytecode(struct v8_heap *heap, struct v8_object data) {
  if (data.type == heap->layout->interpreter_data_type) data = v8_field(heap, data, 8);
  return data.type == heap->layout->bytecode_type ? data : v8_object_at(heap, 0);
}

static enum v8_code_kind kind_of(const struct v8_layout *layout, uint64_t flags) {
  int32_t kind = (int32_t)(flags & CODE_KIND_MASK);
  if (kind == layout->baseline_kind) return V8_CODE_BASELINE;
  if (kind > layout->baseline_kind) return V8_CODE_OPTIMISED;
  return kind == layout->regexp_kind ? V8_CODE_REGEXP : V8_CODE_OTHER;
}

// Instructions follow their Code object in old versions, and an InstructionStream that points to it in new
// ones.
static bool read_code(struct v8_heap *heap, uint64_t header, uint64_t address, struct v8_code *code) {
  const struct v8_layout *layout = heap->layout;
  if (!is_header(heap, memory_word(heap->memory, header))) return false;
  struct v8_object object = v8_object_at(heap, header + 1);
  bool apart = object.type == layout->instruction_stream_type;
  code->relocations = v8_object_at(heap, apart ? v8_word(heap, object, STREAM_RELOCATIONS) : 0);
  if (apart) object = v8_field(heap, object, STREAM_CODE);
  if (object.type != layout->code_type) return false;
  if (layout->code_data != OLD_CODE_RELOCATIONS)
    code->relocations = v8_field(heap, object, OLD_CODE_RELOCATIONS);
  code->header = header;
  code->start = apart ? v8_word(heap, object, layout->code_start) : header + (uint64_t)layout->code_start;
  code->end = code->start + (uint32_t)v8_word(heap, object, layout->code_size);
  if (address < code->start || address >= code->end) return false;
  code->kind = kind_of(layout, v8_word(heap, object, layout->code_flags));
  code->data = v8_field(heap, object, layout->code_data);
  code->positions = v8_field(heap, object, layout->code_positions);
  if (code->kind == V8_CODE_BASELINE) code->data = as_bytecode(heap, code->data);
  return true;
}

static uint64_t header_before(struct v8_heap *heap, uint64_t address) {
  uint64_t words[SCAN_BYTES / sizeof(uint64_t)];
  for (uint64_t end = address & ~(uint64_t)7, start; address - end < MAX_CODE_BYTES; end = start) {
    start = (end - 1) & ~(uint64_t)(SCAN_BYTES - 1);
    if (!memory_read(heap->memory, start, words, end - start)) return 0;
    for (size_t i = (end - start) / sizeof *words; i-- > 0;)
      if (v8_is_pointer(words[i]) && is_header(heap, words[i])) return start + i * sizeof *words;
  }
  return 0;
}

bool v8_code_at(struct v8_heap *heap, struct v8_code_hints *hints, uint64_t address, struct v8_code *code) {
  uint64_t *hint = &hints->headers[address / 256 % G_N_ELEMENTS(hints->headers)];
  if (address - *hint < MAX_CODE_BYTES && read_code(heap, *hint, address, code)) return true;
  *hint = header_before(heap, address);
  return *hint && read_code(heap, *hint, address, code);
}

struct v8_object v8_shared_bytecode(struct v8_heap *heap, struct v8_object shared) {
  struct v8_object data = v8_field(heap, shared, SHARED_DATA);
  if (data.type == heap->layout->code_type) data = v8_field(heap, data, heap->layout->code_data);
  return as_bytecode(heap, data);
}

struct byte_stream {
  struct memory *memory;
  uint64_t address;
  uint32_t left, buffered, used;
  uint8_t buffer[256];
};

static void open_stream(struct v8_heap *heap, struct v8_object array, int32_t data,
                        struct byte_stream *stream) {
  *stream = (struct byte_stream){.memory = heap->memory,
                                 .address = array.address + (uint64_t)data,
                                 .left = MIN(v8_array_length(heap, array), MAX_TABLE_BYTES)};
}

static bool next_byte(struct byte_stream *stream, uint8_t *byte) {
  if (stream->used == stream->buffered) {
    uint32_t size = MIN(stream->left, sizeof stream->buffer);
    if (size == 0 || !memory_read(stream->memory, stream->address, stream->buffer, size)) return false;
    stream->address += size;
    stream->left -= size;
    stream->buffered = size;
    stream->used = 0;
  }
  *byte = stream->buffer[stream->used++];
  return true;
}

static bool next_number(struct byte_stream *stream, uint64_t *number) {
  *number = 0;
  uint8_t byte;
  for (int shift = 0; shift < 64 && next_byte(stream, &byte); shift += 7) {
    *number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// The last position at or before an offset, packed as V8 has it, or 0. A table begins at offset -1, which is
// the function's entry.
static uint64_t packed_position_at(struct v8_heap *heap, struct v8_object table, int64_t offset) {
  if (!v8_is_byte_array(heap, table) || !heap->layout->position_flag_bits) return 0;
  struct byte_stream stream;
  open_stream(heap, table, V8_ARRAY_DATA, &stream);
  uint64_t position = 0, found = 0, advance, change;
  for (int64_t at = -1; next_number(&stream, &advance) && next_number(&stream, &change);) {
    at += (uint32_t)advance >> heap->layout->position_flag_bits;
    if (at > offset) break;
    position += (change >> 1) ^ -(change & 1);
    // The low bit marks a line of V8's own C++.
    if (!(position & 1)) found = position;
  }
  return found;
}

static struct v8_inlined_position unpack(uint64_t packed) {
  return (struct v8_inlined_position){(int32_t)(packed >> 1 & ((1u << 30) - 1)) - 1,
                                      (int32_t)(packed >> 31 & UINT16_MAX) - 1};
}

int32_t v8_bytecode_position(struct v8_heap *heap, struct v8_object bytecode, int64_t offset) {
  if (offset < -1 || offset >= v8_array_length(heap, bytecode)) return V8_NO_POSITION;
  struct v8_object table = v8_field(heap, bytecode, heap->layout->bytecode_positions);
  return unpack(packed_position_at(heap, table, offset)).position;
}

// Returns its size, or 0 at the end.
static uint32_t skip_bytecode(const struct v8_layout *layout, struct byte_stream *bytecodes) {
  uint8_t bytecode, operand;
  if (!next_byte(bytecodes, &bytecode)) return 0;
  size_t width = bytecode < PREFIX_BYTECODES ? 1 + bytecode % 2u : 0;
  if ((width && !next_byte(bytecodes, &bytecode)) || bytecode >= layout->bytecode_count) return 0;
  uint32_t size = layout->bytecode_sizes[width * layout->bytecode_count + bytecode];
  for (uint32_t i = 1; i < size; i++)
    if (!next_byte(bytecodes, &operand)) return 0;
  return size + (width > 0);
}

// The table lists the size of the prologue's machine code, then that of each bytecode's.
int32_t v8_baseline_position(struct v8_heap *heap, const struct v8_code *code, uint64_t address) {
  if (!v8_is_byte_array(heap, code->positions)) return V8_NO_POSITION;
  struct byte_stream sizes, bytecodes;
  open_stream(heap, code->positions, V8_ARRAY_DATA, &sizes);
  open_stream(heap, code->data, heap->layout->bytecode_data, &bytecodes);
  int64_t offset = -1;
  for (uint64_t end = code->start, size; next_number(&sizes, &size);) {
    end += size;
    if (address < end) return v8_bytecode_position(heap, code->data, offset);
    uint32_t skipped = offset < 0 ? 1 : skip_bytecode(heap->layout, &bytecodes);
    if (!skipped) break;
    offset += skipped;
  }
  return V8_NO_POSITION;
}

static struct v8_object as_shared(struct v8_heap *heap, struct v8_object object) {
  if (object.type == heap->layout->shared_wrapper_type) object = v8_field(heap, object, WRAPPER_SHARED);
  return object.type == heap->layout->shared_type ? object : v8_object_at(heap, 0);
}

struct v8_object v8_optimised_shared(struct v8_heap *heap, const struct v8_code *code) {
  const struct v8_layout *layout = heap->layout;
  if (code->data.type != layout->fixed_array_type && code->data.type != layout->trusted_array_type &&
      code->data.type != layout->protected_array_type)
    return v8_object_at(heap, 0);
  return as_shared(heap, v8_array_element(heap, code->data, layout->deopt_shared));
}

static struct v8_inlined_position optimised_position(struct v8_heap *heap, const struct v8_code *code,
                                                     uint64_t pc, bool interrupted) {
  struct v8_inlined_position at;
  if (!interrupted && v8_is_exit(heap, pc)) return v8_exit_position(heap, code, pc, &at) ? at : unpack(0);
  if (v8_array_length(heap, code->positions) == 0 && v8_maglev_position(heap, code, pc, interrupted, &at))
    return at;
  return unpack(packed_position_at(heap, code->positions, (int64_t)(pc - !interrupted - code->start)));
}

size_t v8_optimised_calls(struct v8_heap *heap, const struct v8_code *code, uint64_t pc, bool interrupted,
                          struct v8_call *calls, size_t capacity) {
  struct v8_object outermost = v8_optimised_shared(heap, code);
  if (outermost.type == V8_NO_TYPE) return 0;
  struct v8_inlined_position at = optimised_position(heap, code, pc, interrupted);
  size_t count = 0;
  while (at.inlining_id >= 0) {
    struct v8_object table = v8_array_element(heap, code->data, heap->layout->deopt_inlining);
    int64_t entry = (int64_t)at.inlining_id * INLINING_BYTES;
    if (count + 1 == capacity || !v8_is_byte_array(heap, table) || entry >= v8_array_length(heap, table)) {
      at.position = V8_NO_POSITION;
      break;
    }
    int32_t literal = (int32_t)v8_word(heap, table, V8_ARRAY_DATA + entry + INLINING_LITERAL);
    struct v8_object literals = v8_array_element(heap, code->data, heap->layout->deopt_literals);
    // A function that is inlined into itself is not among the literals.
    calls[count++] = (struct v8_call){
        literal == -1 ? outermost : as_shared(heap, v8_array_element(heap, literals, literal)), at.position};
    at = unpack(v8_word(heap, table, V8_ARRAY_DATA + entry));
  }
  calls[count++] = (struct v8_call){outermost, at.position};
  return count;
}
