// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How functions and system calls are called on x86-64, for the eBPF programs.
#pragma once

struct pt_regs {
  unsigned long r15, r14, r13, r12, bp, bx, r10, ax, si, di, orig_ax, sp;
} __attribute__((preserve_access_index));

#define EACH_WAIT_CALL(X) X(epoll_wait, 232) X(epoll_pwait, 281) X(epoll_pwait2, SYSCALL_EPOLL_PWAIT2)
// The kernel's function for a system call, which takes the caller's registers.
#define SYSCALL_FUNCTION(name) "__x64_sys_" name

#define FIRST_ARGUMENT(registers) ((registers)->di)
#define SECOND_ARGUMENT(registers) ((registers)->si)
#define FIRST_SYSCALL_ARGUMENT(registers) ((registers)->di)
#define FOURTH_SYSCALL_ARGUMENT(registers) ((registers)->r10)
#define SYSCALL_NUMBER(registers) ((registers)->orig_ax)
#define RESULT(registers) ((registers)->ax)
#define STACK_POINTER(registers) ((registers)->sp)

// By its number in an instruction.
#define EACH_SAVED_REGISTER(X) X(3, bx) X(5, bp) X(12, r12) X(13, r13) X(14, r14) X(15, r15)
