// Looks at a thread without stopping it. /proc shows one that sleeps; perf.h has the means for one that runs.
#pragma once

#include "collector/arch/arch.h"
#include "collector/diagnose/evidence.h"
#include "collector/proc/clock.h"
#include "collector/stack/stack.h"

// A thread at one instant, still nameless.
struct observation {
  int64_t time_ns;
  int64_t weight_ns;  // the time that it stands for; 0 if its taker does not know
  bool in_burst;      // as in struct sample_facts
  enum thread_state state;
  bool has_woken;  // while it was being read, so that only its system call can be believed
  struct snapshot snapshot;
  int syscall;  // that it sleeps in, or ARCH_NO_SYSCALL
  uint64_t arguments[ARCH_SYSCALL_ARGUMENTS];
};
typedef void observer(void *context, const struct observation *observation);

// It borrows the stack.
struct observation observation_of_running(pid_t tid, int64_t time_ns,
                                          const uint64_t registers[REGISTER_COUNT], const uint8_t *stack,
                                          size_t stack_size);
// The descriptor, if the thread sleeps in an epoll wait; else -1.
int observation_epoll_fd(const struct observation *observation);
bool syscall_is_epoll_wait(int number);

// False if the thread has ended.
bool observe_schedule(pid_t pid, pid_t tid, const struct clock *clock, struct thread_reading *reading);
// How many times it has been given a CPU.
int64_t observe_slices(pid_t pid, pid_t tid);
// False if it is running, or ran meanwhile.
bool observe_asleep(struct proc *proc, pid_t tid, const struct clock *clock, enum thread_state state,
                    observer *take, void *context);
// The same, but for a sleep too short for its stack to be read as well.
bool observe_any_sleep(struct proc *proc, pid_t tid, const struct clock *clock, observer *take,
                       void *context);
