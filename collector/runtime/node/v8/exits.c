#include "collector/runtime/node/v8/exits.h"

#define MAX_INSTRUCTIONS_AHEAD 32
#define MAX_SAFEPOINTS 8192
#define MAX_PADDING_BYTES 32
#define NO_EXIT (-1)

// The code ends in a row of exits to the deoptimiser, each one short call.
enum { EXIT_BYTES = 4 };

// The safepoint table follows the code, and ties each call's return address to its exit.
struct safepoint_header {
  uint32_t stack_slots, count;
  uint32_t has_exits : 1, registers_size : 3, pc_size : 3, exit_size : 3;
  uint32_t tagged_slots;
};

// The relocation data is written backwards, so it begins with the last exit's four entries. Each is a value,
// a distance from the entry before, and a mode.
struct __attribute__((packed)) exit_record {
  uint32_t exit;
  uint8_t exit_distance, exit_mode, reason, reason_distance, reason_mode;
  uint32_t inlining_id;
  uint8_t inlining_distance, inlining_mode;
  uint32_t position;
  uint8_t position_distance, position_mode;
};
enum { MODE_STEP = 4 };

struct safepoint {
  uint64_t pc, exit_address;
  int64_t exit;
};

static uint64_t take_number(struct v8_heap *heap, uint64_t *address, unsigned size) {
  uint64_t number = 0;
  memory_read(heap->memory, *address, &number, size);
  *address += size;
  return number;
}

// Of those that have an exit, the one at `pc`, or the first if `pc` is 0.
static bool find_safepoint(struct v8_heap *heap, const struct v8_code *code, uint64_t pc,
                           struct safepoint *found) {
  struct safepoint_header header;
  if (!memory_read(heap->memory, code->end, &header, sizeof header) || !header.has_exits ||
      header.count > MAX_SAFEPOINTS)
    return false;
  uint64_t at = code->end + sizeof header;
  for (uint32_t i = 0; i < header.count; i++, at += 1u + header.registers_size) {
    found->pc = code->start + take_number(heap, &at, header.pc_size);
    found->exit = (int64_t)take_number(heap, &at, header.exit_size) - 1;
    found->exit_address = code->start + take_number(heap, &at, header.pc_size) - 1;
    if (pc && found->pc > pc) break;
    if (found->exit != NO_EXIT && (!pc || found->pc == pc)) return true;
  }
  return false;
}

static int64_t next_exit(struct v8_heap *heap, const struct v8_code *code, uint64_t pc, bool returned) {
  struct safepoint point;
  if (!find_safepoint(heap, code, 0, &point)) return NO_EXIT;
  uint64_t exits = point.exit_address - (uint64_t)point.exit * EXIT_BYTES;

  for (int i = 0; i < MAX_INSTRUCTIONS_AHEAD && pc >= code->start && pc <= exits; i++) {
    if (returned && find_safepoint(heap, code, pc, &point)) return point.exit;
    struct successors flow = arch_successors(memory_code_reader(heap->memory), pc);
    if (flow.jump >= exits && flow.jump < code->end) return (int64_t)((flow.jump - exits) / EXIT_BYTES);
    returned = flow.calls;
    pc = flow.next ? flow.next : flow.jump;
  }
  return NO_EXIT;
}

static bool read_record(struct v8_heap *heap, const struct v8_code *code, int64_t index,
                        struct exit_record *record) {
  return index >= 0 && ((uint64_t)index + 1) * sizeof *record <= v8_array_length(heap, code->relocations) &&
         memory_read(heap->memory,
                     code->relocations.address + V8_ARRAY_DATA + (uint64_t)index * sizeof *record, record,
                     sizeof *record) &&
         record->inlining_mode == record->position_mode + MODE_STEP &&
         record->exit_mode == record->reason_mode + MODE_STEP && record->inlining_distance == 0;
}

static struct v8_inlined_position position_of(const struct exit_record *record) {
  return (struct v8_inlined_position){(int32_t)GUINT32_FROM_BE(record->position),
                                      (int32_t)GUINT32_FROM_BE(record->inlining_id)};
}

bool v8_maglev_position(struct v8_heap *heap, const struct v8_code *code, uint64_t pc, bool interrupted,
                        struct v8_inlined_position *position) {
  struct exit_record last, record;
  if (!v8_is_byte_array(heap, code->relocations) || !read_record(heap, code, 0, &last)) return false;
  int64_t exit = next_exit(heap, code, pc, !interrupted);
  if (exit == NO_EXIT || !read_record(heap, code, GUINT32_FROM_BE(last.exit) - exit, &record) ||
      GUINT32_FROM_BE(record.exit) != exit)
    return false;
  *position = position_of(&record);
  return true;
}

bool v8_is_exit(struct v8_heap *heap, uint64_t pc) {
  struct successors flow = arch_successors(memory_code_reader(heap->memory), pc);
  return flow.calls && flow.next == pc + EXIT_BYTES;
}

bool v8_exit_position(struct v8_heap *heap, const struct v8_code *code, uint64_t pc,
                      struct v8_inlined_position *position) {
  int64_t later = -1;
  for (; later < MAX_SAFEPOINTS && pc < code->end && v8_is_exit(heap, pc); pc += EXIT_BYTES) later++;
  struct exit_record record;
  if (code->end - pc > MAX_PADDING_BYTES || !v8_is_byte_array(heap, code->relocations) ||
      !read_record(heap, code, later, &record))
    return false;
  *position = position_of(&record);
  return true;
}
