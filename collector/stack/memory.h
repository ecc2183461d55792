// A target's memory for the length of one walk: cached, since a walk makes hundreds of small reads, and
// rationed, so that no forged structure can keep us reading.
#pragma once

#include "collector/stack/stack.h"

struct memory;

struct memory *memory_new(struct target *target);
void memory_free(struct memory *memory);

// Forgets what was cached and renews the ration. Borrows the snapshot until the next call.
void memory_begin(struct memory *memory, const struct snapshot *snapshot);

// These two read the process as it is now. The word is 0 if it cannot be read.
bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);
uint64_t memory_word(struct memory *memory, uint64_t address);
// As it was when the snapshot was taken, where that reaches.
bool memory_stack_word(struct memory *memory, uint64_t address, uint64_t *word);
// Makes the next reads see changes made since the last ones.
void memory_forget(struct memory *memory);
