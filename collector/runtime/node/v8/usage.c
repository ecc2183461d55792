#include "collector/runtime/node/v8/usage.h"

#define PAGE_BYTES (UINT64_C(256) << 10)
#define MAX_HEAP_BYTES (UINT64_C(1) << 42)

// Every space begins alike.
enum { SPACE_HEAP = 8, SPACE_ID = 16, SPACE_COMMITTED = 24 };
// Until this version, the young space has a mutex of the C library's before its capacity.
enum { OWN_MUTEX_VERSION = 1300 };
// The young generation is two halves, and as much again for large objects.
enum { YOUNG_PARTS = 3 };

// V8 exports none of this, so each row was read from that version's Heap::MaxReserved and its spaces'
// SizeOfObjects. Where there are two offsets, the first leads to a record that the second is in. A version
// has a second row where processors differ.
static const struct counters {
  int32_t version;
  uint16_t page_heap[2], old_limit[2], half_limit, spaces;
  // By id: `o` old objects, `l` large ones, `y` young ones, `Y` young and large, `-` shared or read-only.
  const char *kinds;
  uint16_t old_size, large_size, young_capacity;
} VERSIONS[] = {
    {1002, {0, 0x10}, {0, 0xe0}, 0xc8, 0x1d0, "-ooollYy", 0x110, 0xd8, 0x228},
    {1103, {0, 0x10}, {0, 0xe0}, 0xc8, 0x1c8, "-yoo-Yll", 0x98, 0x60, 0x1b8},
    {1204, {0, 0x18}, {0, 0x48}, 0x30, 0x138, "-yoo-oYll-l", 0x70, 0x60, 0xc8},
    {1306, {0x8, 0x40}, {0, 0x50}, 0x30, 0x160, "-yoo-o-Yll--l", 0x78, 0x68, 0xb8},
    {1406, {0x8, 0x40}, {0x7c8, 0x30}, 0x20, 0x118, "-yoo-o-Yll--l", 0x68, 0x58, 0x98},
    {1406, {0x8, 0x40}, {0x7b8, 0x30}, 0x20, 0x118, "-yoo-o-Yll--l", 0x68, 0x58, 0x98},
};

static uint64_t word_through(struct memory *memory, uint64_t address, const uint16_t offsets[2]) {
  return memory_word(memory, (offsets[0] ? memory_word(memory, address + offsets[0]) : address) + offsets[1]);
}

static bool add_space(struct memory *memory, const struct counters *counters, uint64_t owner, uint32_t id,
                      struct v8_usage *usage) {
  char kind = counters->kinds[id];
  if (kind == '-') return true;
  uint64_t space = memory_word(memory, owner + counters->spaces + (uint64_t)id * 8);
  if (memory_word(memory, space + SPACE_HEAP) != owner ||
      (uint32_t)memory_word(memory, space + SPACE_ID) != id)
    return false;
  uint64_t bytes = memory_word(memory, space + (kind == 'y'   ? counters->young_capacity
                                                : kind == 'o' ? counters->old_size
                                                              : counters->large_size));
  if (kind == 'y') {
    if (bytes % PAGE_BYTES || bytes > memory_word(memory, owner + counters->half_limit)) return false;
    // That counts whole pages, of which the last is being filled.
    bytes -= MIN(bytes, PAGE_BYTES / 2);
  } else if (bytes > MIN(memory_word(memory, space + SPACE_COMMITTED), MAX_HEAP_BYTES)) {
    return false;
  }
  usage->used_bytes += (int64_t)bytes;
  if (kind == 'o' || kind == 'l') usage->old_bytes += (int64_t)bytes;
  return true;
}

static bool read_by(const struct counters *counters, struct memory *memory, struct v8_object function,
                    uint64_t mutex_excess, struct v8_usage *usage) {
  uint64_t owner = word_through(memory, function.address & ~(PAGE_BYTES - 1), counters->page_heap);
  uint64_t old_limit = word_through(memory, owner, counters->old_limit);
  uint64_t half_limit = memory_word(memory, owner + counters->half_limit);
  if (old_limit < PAGE_BYTES || old_limit > MAX_HEAP_BYTES || half_limit > MAX_HEAP_BYTES) return false;
  *usage = (struct v8_usage){.limit_bytes = (int64_t)(old_limit + YOUNG_PARTS * half_limit),
                             .old_limit_bytes = (int64_t)old_limit};
  struct counters shifted = *counters;
  if (counters->version < OWN_MUTEX_VERSION) shifted.young_capacity += (uint16_t)mutex_excess;
  for (uint32_t id = 0; counters->kinds[id]; id++)
    if (!add_space(memory, &shifted, owner, id, usage)) return false;
  return true;
}

bool v8_usage_read(struct v8_heap *heap, struct v8_object function, uint64_t mutex_excess,
                   struct v8_usage *usage) {
  for (const struct counters *row = VERSIONS; row < VERSIONS + G_N_ELEMENTS(VERSIONS); row++)
    if (row->version == heap->layout->version && read_by(row, heap->memory, function, mutex_excess, usage))
      return true;
  return false;
}
