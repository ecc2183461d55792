#include "collector/stack/memory.h"

#include <string.h>

// A page costs the kernel little more than a word does.
#define BLOCK_BYTES 4096u
#define BLOCK_COUNT 127u
#define RATION_BYTES ((int64_t)128 << 20)
// What a read takes from the ration besides its bytes.
#define CALL_COST 32
#define SYSTEM_CALL_COST 2048

struct block {
  uint64_t number;  // 0, where nothing is ever mapped, when vacant
  bool readable;
  uint8_t bytes[BLOCK_BYTES];
};

struct memory {
  struct proc *proc;
  const struct snapshot *snapshot;
  int64_t ration;
  struct block blocks[BLOCK_COUNT];
};

void memory_forget(struct memory *memory) {
  for (size_t i = 0; i < BLOCK_COUNT; i++) memory->blocks[i].number = 0;
}

struct memory *memory_begin(struct proc *proc, const struct snapshot *snapshot) {
  static struct memory only;
  struct memory *memory = &only;
  memory_forget(memory);
  memory->proc = proc;
  memory->snapshot = snapshot;
  memory->ration = RATION_BYTES;
  return memory;
}

static bool read_target(struct memory *memory, uint64_t address, void *buffer, size_t size) {
  memory->ration -= SYSTEM_CALL_COST;
  return proc_read(memory->proc, address, buffer, size);
}

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size) {
  if (memory->ration < 0 || size > RATION_BYTES || address < BLOCK_BYTES) return false;
  memory->ration -= (int64_t)size + CALL_COST;
  if (size > BLOCK_BYTES) return read_target(memory, address, buffer, size);
  for (size_t done = 0; done < size;) {
    uint64_t number = (address + done) / BLOCK_BYTES, into = (address + done) % BLOCK_BYTES;
    struct block *block = &memory->blocks[number % BLOCK_COUNT];
    if (block->number != number) {
      block->number = number;
      block->readable = read_target(memory, number * BLOCK_BYTES, block->bytes, BLOCK_BYTES);
    }
    if (!block->readable) return false;
    size_t part = MIN(size - done, BLOCK_BYTES - into);
    memcpy((uint8_t *)buffer + done, block->bytes + into, part);
    done += part;
  }
  return true;
}

uint64_t memory_word(struct memory *memory, uint64_t address) {
  uint64_t word = 0;
  return memory_read(memory, address, &word, sizeof word) ? word : 0;
}

bool memory_stack_word(struct memory *memory, uint64_t address, uint64_t *word) {
  const struct snapshot *snapshot = memory->snapshot;
  uint64_t into = address - snapshot->registers[REGISTER_SP];
  if (snapshot->stack_size < sizeof *word || into > snapshot->stack_size - sizeof *word)
    return memory_read(memory, address, word, sizeof *word);
  memcpy(word, snapshot->stack + into, sizeof *word);
  return true;
}

static bool read_code(void *memory, uint64_t address, void *buffer, size_t size) {
  return memory_read(memory, address, buffer, size);
}

struct code_reader memory_code_reader(struct memory *memory) {
  return (struct code_reader){read_code, memory};
}
