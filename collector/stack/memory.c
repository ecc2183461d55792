#include "collector/stack/memory.h"

#include <string.h>

// A block costs the kernel little more than a word does.
#define BLOCK_BYTES 1024u
#define BLOCK_COUNT 509u
#define MAX_GLIMPSES 512u
#define GLIMPSE_SLOTS 1021u
#define RATION_BYTES ((int64_t)128 << 20)
// What a read takes from the ration besides its bytes.
#define CALL_COST 32
#define SYSTEM_CALL_COST 2048

struct glimpses {
  size_t count, read;
  uint16_t slots[GLIMPSE_SLOTS];  // by address, an index; one from an earlier walk fails the comparison
  uint64_t addresses[MAX_GLIMPSES];
  uint64_t words[MAX_GLIMPSES][GLIMPSE_WORDS];
};

struct memory {
  struct proc *proc;
  const struct snapshot *snapshot;
  int64_t ration;
  uint64_t walk;
  // Blocks are filled in order, so that a short walk touches little of our own memory.
  size_t filled;
  uint16_t slots[BLOCK_COUNT];  // by a block's number, its index
  uint64_t numbers[BLOCK_COUNT];
  bool readable[BLOCK_COUNT];
  uint8_t blocks[BLOCK_COUNT][BLOCK_BYTES];
  struct glimpses glimpses;
};

void memory_forget(struct memory *memory) {
  memory->filled = memory->glimpses.count = memory->glimpses.read = 0;
}

struct proc *memory_proc(const struct memory *memory) {
  return memory->proc;
}

uint64_t memory_walk(const struct memory *memory) {
  return memory->walk;
}

struct memory *memory_begin(struct proc *proc, const struct snapshot *snapshot) {
  static struct memory only;
  struct memory *memory = &only;
  memory_forget(memory);
  memory->walk++;
  memory->proc = proc;
  memory->snapshot = snapshot;
  memory->ration = RATION_BYTES;
  return memory;
}

static bool read_target(struct memory *memory, uint64_t address, void *buffer, size_t size) {
  memory->ration -= SYSTEM_CALL_COST;
  return proc_read(memory->proc, address, buffer, size);
}

static uint16_t fill_block(struct memory *memory, uint64_t number) {
  if (memory->filled == BLOCK_COUNT) memory->filled = 0;
  uint16_t index = (uint16_t)memory->filled++;
  memory->numbers[index] = number;
  memory->readable[index] = read_target(memory, number * BLOCK_BYTES, memory->blocks[index], BLOCK_BYTES);
  return index;
}

static inline const uint8_t *block_at(struct memory *memory, uint64_t number) {
  uint16_t *slot = &memory->slots[number % BLOCK_COUNT];
  if (*slot >= memory->filled || memory->numbers[*slot] != number) *slot = fill_block(memory, number);
  return memory->readable[*slot] ? memory->blocks[*slot] : NULL;
}

static bool allow_read(struct memory *memory, uint64_t address, size_t size) {
  if (memory->ration < 0 || size > RATION_BYTES || address < BLOCK_BYTES) return false;
  memory->ration -= (int64_t)size + CALL_COST;
  return true;
}

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size) {
  if (!allow_read(memory, address, size)) return false;
  if (size > BLOCK_BYTES) return read_target(memory, address, buffer, size);
  for (size_t done = 0; done < size;) {
    const uint8_t *block = block_at(memory, (address + done) / BLOCK_BYTES);
    if (!block) return false;
    uint64_t into = (address + done) % BLOCK_BYTES;
    size_t part = MIN(size - done, BLOCK_BYTES - into);
    memcpy((uint8_t *)buffer + done, block + into, part);
    done += part;
  }
  return true;
}

uint64_t memory_word(struct memory *memory, uint64_t address) {
  uint64_t word = 0, into = address % BLOCK_BYTES;
  if (into > BLOCK_BYTES - sizeof word) return memory_read(memory, address, &word, sizeof word) ? word : 0;
  // Nearly every read is of one word inside one block.
  const uint8_t *block =
      allow_read(memory, address, sizeof word) ? block_at(memory, address / BLOCK_BYTES) : NULL;
  if (block) memcpy(&word, block + into, sizeof word);
  return word;
}

bool memory_stack_word(struct memory *memory, uint64_t address, uint64_t *word) {
  const struct snapshot *snapshot = memory->snapshot;
  uint64_t into = address - snapshot->registers[REGISTER_SP];
  if (snapshot->stack_size < sizeof *word || into > snapshot->stack_size - sizeof *word)
    return memory_read(memory, address, word, sizeof *word);
  memcpy(word, snapshot->stack + into, sizeof *word);
  return true;
}

static uint16_t *glimpse_slot(struct glimpses *glimpses, uint64_t address, bool *found) {
  uint16_t *slot = &glimpses->slots[address % GLIMPSE_SLOTS];
  *found = *slot < glimpses->count && glimpses->addresses[*slot] == address;
  return slot;
}

void memory_expect(struct memory *memory, uint64_t address) {
  struct glimpses *glimpses = &memory->glimpses;
  bool found;
  uint16_t *slot = glimpse_slot(glimpses, address, &found);
  if (found || glimpses->count == MAX_GLIMPSES) return;
  *slot = (uint16_t)glimpses->count++;
  glimpses->addresses[*slot] = address;
}

static void read_expected(struct memory *memory) {
  struct glimpses *glimpses = &memory->glimpses;
  memory->ration -= SYSTEM_CALL_COST;
  glimpses->read +=
      proc_read_each(memory->proc, glimpses->addresses + glimpses->read, glimpses->count - glimpses->read,
                     glimpses->words[glimpses->read], sizeof glimpses->words[0]);
  // Any after a failure are left to ordinary reads.
  glimpses->count = glimpses->read;
}

const uint64_t *memory_glimpse(struct memory *memory, uint64_t address) {
  static uint64_t unexpected[GLIMPSE_WORDS];
  if (memory->glimpses.read < memory->glimpses.count) read_expected(memory);
  bool found;
  const uint16_t *slot = glimpse_slot(&memory->glimpses, address, &found);
  if (found) return memory->glimpses.words[*slot];
  return memory_read(memory, address, unexpected, sizeof unexpected) ? unexpected : NULL;
}

uint64_t memory_digest_words(struct memory *memory, uint64_t address, size_t count) {
  const uint64_t *words = memory_glimpse(memory, address);
  uint64_t digest = address;
  for (size_t i = 0; words && i < MIN(count, GLIMPSE_WORDS); i++) {
    digest = (digest ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    digest ^= digest >> 29;
  }
  return digest;
}

uint64_t memory_digest(struct memory *memory, uint64_t address) {
  return memory_digest_words(memory, address, GLIMPSE_WORDS);
}

void memory_read_afresh(struct memory *memory, const uint64_t *addresses, size_t count, uint8_t *buffer,
                        size_t size) {
  for (size_t i = proc_read_each(memory->proc, addresses, count, buffer, size); i < count; i++)
    if (!read_target(memory, addresses[i], buffer + i * size, size)) memset(buffer + i * size, 0, size);
}

static bool read_code(void *memory, uint64_t address, void *buffer, size_t size) {
  return memory_read(memory, address, buffer, size);
}

struct code_reader memory_code_reader(struct memory *memory) {
  return (struct code_reader){read_code, memory};
}
