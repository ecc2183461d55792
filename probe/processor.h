// All that the probe needs of the processor. Each processor's folder has one file that provides it.
#pragma once

#include <ucontext.h>

#include "probe/probe.h"

enum { THUNK_SIZE = 64 };

#pragma GCC visibility push(hidden)

// How far a call can reach.
extern const u64 processor_reach;
// A thunk calls the hook in place of the redirected call, and pushes nothing, so that an unwinder sees the
// hook as if libuv had called it. False if something that it must jump to is out of reach.
bool processor_write_thunk(u8 *thunk, const struct ring_redirect *redirect, u64 hook);
// Points the call at its thunk.
void processor_write_site(const u8 *thunk, const struct ring_redirect *redirect);
// What the loader gave mprotect for the code at this address.
int processor_code_protection(u64 address);
// Fills the registers in by DWARF number, and returns the stack pointer.
u64 processor_registers(const ucontext_t *context, u64 registers[EVENT_REGISTERS]);

#pragma GCC visibility pop
