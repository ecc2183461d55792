// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The few kernel fields that the programs use. CO-RE finds them in the running kernel.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "calling.h"
#include "trace/event.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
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
  int pid, tgid;
  struct task_struct *group_leader;
  struct mm_struct *mm;
  struct pid *thread_pid;
  struct signal_struct *signal;
};
#pragma clang attribute pop

enum { SYSCALL_EPOLL_PWAIT2 = 441 };

// The first argument or a callee-saved register, by its number in an instruction. The verifier wants each
// read at a fixed offset, and volatile keeps the compiler from making one read of them.
static __always_inline u64 numbered_register(const struct pt_regs *registers, u8 number) {
  const volatile struct pt_regs *each = registers;
  u64 value = FIRST_ARGUMENT(each), other;
#define TAKE_IF(wanted, name) other = each->name, value = number == (wanted) ? other : value;
  EACH_SAVED_REGISTER(TAKE_IF)
  return value;
}
