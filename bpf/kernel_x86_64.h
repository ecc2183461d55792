// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The few kernel fields that the programs use. CO-RE finds them in the running kernel.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "trace/event.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs {
  unsigned long r15, r14, r13, r12, bp, bx, r10, ax, si, di, orig_ax, sp;
};
struct upid {
  int nr;
  struct pid_namespace *ns;
};
struct pid {
  unsigned level;
  struct upid numbers[1];
};
typedef struct {
  int counter;
} atomic_t;
struct signal_struct {
  atomic_t live;
  int group_exit_code;
};
struct task_struct {
  int tgid;
  struct task_struct *group_leader;
  struct pid *thread_pid;
  struct signal_struct *signal;
};
#pragma clang attribute pop

enum { SYSCALL_EPOLL_WAIT = 232, SYSCALL_EPOLL_PWAIT = 281, SYSCALL_EPOLL_PWAIT2 = 441 };

#define FIRST_ARGUMENT(registers) ((registers)->di)
#define SECOND_ARGUMENT(registers) ((registers)->si)
#define FOURTH_SYSCALL_ARGUMENT(registers) ((registers)->r10)
#define SYSCALL_NUMBER(registers) ((registers)->orig_ax)
#define RESULT(registers) ((registers)->ax)
#define STACK_POINTER(registers) ((registers)->sp)

// The verifier wants each register read at a fixed offset.
static __always_inline u64 callee_saved_register(const struct pt_regs *registers, u8 number) {
  volatile u64 rbx = registers->bx, rbp = registers->bp, r12 = registers->r12, r13 = registers->r13,
               r14 = registers->r14, r15 = registers->r15;
  u64 low = rbx, frame = rbp, twelve = r12, thirteen = r13, fourteen = r14, fifteen = r15;
  return number == 3    ? low
         : number == 5  ? frame
         : number == 12 ? twelve
         : number == 13 ? thirteen
         : number == 14 ? fourteen
                        : fifteen;
}
