// A process's memory for the length of one walk: cached, since a walk makes hundreds of small reads, and
// rationed, so that no forged structure can keep us reading.
#pragma once

#include "collector/stack/stack.h"

struct memory;

// Walks take turns, so there is one cache for all processes. This empties it and renews the ration, and
// borrows its arguments until the next call.
struct memory *memory_begin(struct proc *proc, const struct snapshot *snapshot);

struct proc *memory_proc(const struct memory *memory);

// These two read the process as it is now. The word is 0 if it cannot be read.
bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);
uint64_t memory_word(struct memory *memory, uint64_t address);
// As it was when the snapshot was taken, where that reaches.
bool memory_stack_word(struct memory *memory, uint64_t address, uint64_t *word);
// Makes the next reads see changes made since the last ones.
void memory_forget(struct memory *memory);
// Counts the walks.
uint64_t memory_walk(const struct memory *memory);

// The first words of an object, which is enough to check what was remembered of it. The next glimpse reads
// all that are expected with one system call, at a fraction of the cost of a read for each.
#define GLIMPSE_WORDS 7
void memory_expect(struct memory *memory, uint64_t address);
// NULL if it cannot be read. The words live until the next call.
const uint64_t *memory_glimpse(struct memory *memory, uint64_t address);
// A hash of the address and of those words, or the first `count` of them.
uint64_t memory_digest(struct memory *memory, uint64_t address);
uint64_t memory_digest_words(struct memory *memory, uint64_t address, size_t count);
// For comparing: reads `size` bytes from each address, past the cache, into consecutive places. What cannot
// be read is zeros.
void memory_read_afresh(struct memory *memory, const uint64_t *addresses, size_t count, uint8_t *buffer,
                        size_t size);

struct code_reader memory_code_reader(struct memory *memory);
