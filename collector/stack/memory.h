// A process's memory for the length of one walk: cached, since a walk makes hundreds of small reads, and
// rationed, so that no forged structure can keep us reading.
#pragma once

#include "collector/stack/stack.h"

struct memory;

// Walks take turns, so there is one cache for all processes. This empties it and renews the ration, and
// borrows its arguments until the next call.
struct memory *memory_begin(struct proc *proc, const struct snapshot *snapshot);

// These two read the process as it is now. The word is 0 if it cannot be read.
bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);
uint64_t memory_word(struct memory *memory, uint64_t address);
// As it was when the snapshot was taken, where that reaches.
bool memory_stack_word(struct memory *memory, uint64_t address, uint64_t *word);
// Makes the next reads see changes made since the last ones.
void memory_forget(struct memory *memory);
struct code_reader memory_code_reader(struct memory *memory);
