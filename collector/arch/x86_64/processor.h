// x86-64's constants. collector/arch/arch.h says what each means.
#pragma once

#include <sys/syscall.h>

enum {
  REGISTER_SECOND_ARGUMENT = 4,  // rsi
  REGISTER_FIRST_ARGUMENT = 5,   // rdi
  REGISTER_FP = 6,
  REGISTER_SP = 7,
  REGISTER_PC = 16,
  REGISTER_RETURN_ADDRESS = REGISTER_PC,
  REGISTER_COUNT = 17,
  ADDRESS_BITS = 47,
  JUMP_BYTES = 5,
  SAVED_REGISTERS_BYTES = 64,
};

// rbx, rbp, and r12 to r15.
#define CALLEE_SAVED_REGISTERS ((register_set)(1 << 3 | 1 << REGISTER_FP | 0xf << 12))
#define RED_ZONE_BYTES 128u
// All but the flags and the segments, which perf lists between rip and r8.
#define PERF_REGISTER_MASK 0xff01ffu
