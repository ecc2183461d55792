#include "collector/sample/observation.h"

#include "collector/proc/procfs.h"

enum { STACK_COPY_SIZE = 48 * 1024 };

struct schedule {
  int64_t running_ns, queued_ns, slices;
};

static struct schedule read_schedule(pid_t pid, pid_t tid) {
  char text[96], *at = text;
  procfs_read(text, sizeof text, "%d/task/%d/schedstat", pid, tid);
  struct schedule schedule;
  schedule.running_ns = g_ascii_strtoll(at, &at, 10);
  schedule.queued_ns = g_ascii_strtoll(at, &at, 10);
  schedule.slices = g_ascii_strtoll(at, &at, 10);
  return schedule;
}

int64_t observe_slices(pid_t pid, pid_t tid) {
  return read_schedule(pid, tid).slices;
}

bool observe_schedule(pid_t pid, pid_t tid, const struct clock *clock, struct thread_reading *reading) {
  char status[4096];
  if (procfs_read(status, sizeof status, "%d/task/%d/status", pid, tid) <= 0) return false;
  char state = *procfs_field(status, "State");
  struct schedule schedule = read_schedule(pid, tid);
  *reading = (struct thread_reading){.time_ns = clock_now(clock),
                                     .state = state == 'R'                   ? THREAD_RUNNING
                                              : state == 'T' || state == 't' ? THREAD_STOPPED
                                                                             : THREAD_ASLEEP,
                                     // A kernel that keeps no such account shows zeros.
                                     .running_ns = schedule.slices ? schedule.running_ns : UNMEASURED,
                                     .queued_ns = schedule.queued_ns,
                                     .sleeps = procfs_last_number(status, "voluntary_ctxt_switches")};
  return state != 'Z' && state != 'X';
}

// The file holds the call's number, its arguments unless that is -1, the stack pointer and the program
// counter.
static bool parse_syscall(char *text, struct observation *observation) {
  char *at;
  observation->syscall = (int)strtol(text, &at, 10);
  if (at == text) return false;
  for (int index = 0; observation->syscall >= 0 && index < ARCH_SYSCALL_ARGUMENTS; index++)
    observation->arguments[index] = g_ascii_strtoull(at, &at, 16);
  observation->snapshot.registers[REGISTER_SP] = g_ascii_strtoull(at, &at, 16);
  observation->snapshot.registers[REGISTER_PC] = g_ascii_strtoull(at, &at, 16);
  observation->snapshot.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
  return observation->snapshot.registers[REGISTER_SP] != 0;
}

static bool observe(struct proc *proc, pid_t tid, const struct clock *clock, enum thread_state state,
                    bool even_briefly, observer *take, void *context) {
  pid_t pid = proc_pid(proc);
  char text[256], again[sizeof text];
  struct observation observation = {.state = state, .snapshot.tid = tid};
  if (procfs_read(text, sizeof text, "%d/task/%d/syscall", pid, tid) <= 0 ||
      !parse_syscall(text, &observation))
    return false;
  int64_t slices = read_schedule(pid, tid).slices;
  observation.time_ns = clock_now(clock);
  uint8_t stack[STACK_COPY_SIZE];
  observation.snapshot.stack = stack;
  observation.snapshot.stack_size =
      proc_read_some(proc, observation.snapshot.registers[REGISTER_SP], stack, sizeof stack);
  procfs_read(again, sizeof again, "%d/task/%d/syscall", pid, tid);
  observation.has_woken = strcmp(text, again) != 0 || read_schedule(pid, tid).slices != slices;
  if (observation.has_woken && !even_briefly) return false;
  take(context, &observation);
  return true;
}

bool observe_asleep(struct proc *proc, pid_t tid, const struct clock *clock, enum thread_state state,
                    observer *take, void *context) {
  return observe(proc, tid, clock, state, false, take, context);
}

bool observe_any_sleep(struct proc *proc, pid_t tid, const struct clock *clock, observer *take,
                       void *context) {
  return observe(proc, tid, clock, THREAD_ASLEEP, true, take, context);
}

struct observation observation_of_running(pid_t tid, int64_t time_ns,
                                          const uint64_t registers[REGISTER_COUNT], const uint8_t *stack,
                                          size_t stack_size) {
  struct observation observation = {
      .time_ns = time_ns,
      .state = THREAD_RUNNING,
      .syscall = ARCH_NO_SYSCALL,
      .snapshot = {.tid = tid, .known = ALL_REGISTERS, .stack = stack, .stack_size = stack_size}};
  memcpy(observation.snapshot.registers, registers, sizeof observation.snapshot.registers);
  arch_syscall_arguments(registers, observation.arguments);
  return observation;
}

bool syscall_is_epoll_wait(int number) {
  return number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_epoll_pwait2;
}

int observation_epoll_fd(const struct observation *observation) {
  return syscall_is_epoll_wait(observation->syscall) ? (int)observation->arguments[0] : -1;
}
