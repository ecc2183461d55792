// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How functions and system calls are called on arm64, for the eBPF programs.
#pragma once

struct pt_regs {
  unsigned long regs[31], sp, orig_x0;
  int syscallno;
} __attribute__((preserve_access_index));

#define EACH_WAIT_CALL(X) X(epoll_pwait, 22) X(epoll_pwait2, SYSCALL_EPOLL_PWAIT2)
// The kernel's function for a system call, which takes the caller's registers.
#define SYSCALL_FUNCTION(name) "__arm64_sys_" name

#define FIRST_ARGUMENT(registers) ((registers)->regs[0])
#define SECOND_ARGUMENT(registers) ((registers)->regs[1])
// The result takes the first argument's register.
#define FIRST_SYSCALL_ARGUMENT(registers) ((registers)->orig_x0)
#define FOURTH_SYSCALL_ARGUMENT(registers) ((registers)->regs[3])
#define SYSCALL_NUMBER(registers) ((registers)->syscallno)
#define RESULT(registers) ((registers)->regs[0])
#define STACK_POINTER(registers) ((registers)->sp)

// By its number in an instruction.
// clang-format off
#define EACH_SAVED_REGISTER(X) \
  X(19, regs[19]) X(20, regs[20]) X(21, regs[21]) X(22, regs[22]) X(23, regs[23]) X(24, regs[24]) \
  X(25, regs[25]) X(26, regs[26]) X(27, regs[27]) X(28, regs[28]) X(29, regs[29])
// clang-format on
