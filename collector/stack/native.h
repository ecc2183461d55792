// Names native code: function, source line, inlined calls, and whose code it is. Remembers its answers.
#pragma once

#include "collector/stack/interpreter.h"
#include "trace/model.h"

struct native_names;

// Borrows all three. The last two are NULL for a process with no interpreter.
struct native_names *native_names_new(const struct interpreted_process *process,
                                      const struct interpreter *interpreter, void *reader);
void native_names_free(struct native_names *names);

// Bounds the memory held, and so may end the life of everything returned so far.
void native_names_trim(struct native_names *names);
// Reads now what naming code in that place will need.
void native_names_prepare(struct native_names *names, const struct place *place);

// The frames for one instruction, innermost first. There are none for loopscope's own library, and one
// unreadable frame for code that came from no file.
const struct frame *native_names_at(struct native_names *names, uint64_t address, size_t *count);
