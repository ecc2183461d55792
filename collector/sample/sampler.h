// Takes snapshots of a thread without stopping it: through perf while it runs, through /proc while it sleeps.
#pragma once

#include "collector/tracee/program.h"

enum { SYSCALL_NONE = -1, SYSCALL_ARGUMENTS = 6 };

struct observation {
  int64_t time_ns;
  enum thread_state state;
  struct snapshot snapshot;
  int syscall;  // that it sleeps in, or SYSCALL_NONE
  uint64_t arguments[SYSCALL_ARGUMENTS];
};
typedef void observer(void *context, const struct observation *observation);

// The scheduler's account of a thread.
struct thread_reading {
  int64_t time_ns;
  enum thread_state state;  // THREAD_RUNNING if it wants a CPU, whether or not it has one
  int64_t running_ns, queued_ns, sleeps;
};

enum perf_access { PERF_REFUSED, PERF_USER_ONLY, PERF_FULL };
enum perf_access sampler_perf_access(void);
// The first perf event on a machine takes milliseconds to open. This pays for that now, and keeps it paid.
void sampler_warm_up(void);

bool sampler_read_thread(struct program *program, pid_t tid, struct thread_reading *reading);
// False if it is running, or ran meanwhile.
bool sampler_observe_asleep(struct program *program, pid_t tid, enum thread_state state, observer *observe,
                            void *context);

struct perf_sampler;
// Samples after every `period_ns` of the thread's CPU time. NULL if perf is refused.
struct perf_sampler *perf_sampler_open(pid_t tid, int64_t period_ns);
void perf_sampler_close(struct perf_sampler *sampler);
void perf_sampler_set_period(struct perf_sampler *sampler, int64_t period_ns);
// Hands over the samples taken since the last call, and returns how many.
size_t perf_sampler_drain(struct perf_sampler *sampler, const struct clock *clock, observer *observe,
                          void *context);

// Fills in the arguments of the system call that a running thread may be in, from its registers.
void observation_take_arguments(struct observation *observation);
