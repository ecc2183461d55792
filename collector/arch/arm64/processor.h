// arm64's constants. collector/arch/arch.h says what each means.
#pragma once

#include <sys/syscall.h>

enum {
  REGISTER_FIRST_ARGUMENT = 0,
  REGISTER_SECOND_ARGUMENT = 1,
  REGISTER_FP = 29,
  REGISTER_RETURN_ADDRESS = 30,
  REGISTER_SP = 31,
  REGISTER_PC = 32,
  REGISTER_COUNT = 33,
  ADDRESS_BITS = 48,
  JUMP_BYTES = 4,
  SAVED_REGISTERS_BYTES = 80,
};

// x19 to x29.
#define CALLEE_SAVED_REGISTERS ((register_set)0x7ff << 19)
#define RED_ZONE_BYTES 0u
#define PERF_REGISTER_MASK ALL_REGISTERS

// Older calls, whose work newer ones do here.
#define SYS_access (-2)
#define SYS_epoll_wait (-3)
#define SYS_lstat (-4)
#define SYS_mkdir (-5)
#define SYS_open (-6)
#define SYS_pause (-7)
#define SYS_poll (-8)
#define SYS_readlink (-9)
#define SYS_rename (-10)
#define SYS_rmdir (-11)
#define SYS_select (-12)
#define SYS_stat (-13)
#define SYS_unlink (-14)
#define SYS_vfork (-15)
