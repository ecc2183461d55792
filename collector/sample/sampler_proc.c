// The half of the sampler that reads /proc.
#include "collector/proc/procfs.h"
#include "collector/sample/sampler.h"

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

bool sampler_read_thread(struct program *program, pid_t tid, struct thread_reading *reading) {
  char status[4096];
  if (procfs_read(status, sizeof status, "%d/task/%d/status", program->row.pid, tid) <= 0) return false;
  char state = *procfs_field(status, "State");
  struct schedule schedule = read_schedule(program->row.pid, tid);
  *reading = (struct thread_reading){.time_ns = clock_now(&program->context->clock),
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
  for (int index = 0; observation->syscall >= 0 && index < SYSCALL_ARGUMENTS; index++)
    observation->arguments[index] = g_ascii_strtoull(at, &at, 16);
  observation->snapshot.registers[REGISTER_SP] = g_ascii_strtoull(at, &at, 16);
  observation->snapshot.registers[REGISTER_PC] = g_ascii_strtoull(at, &at, 16);
  observation->snapshot.known = 1 << REGISTER_SP | 1 << REGISTER_PC;
  return observation->snapshot.registers[REGISTER_SP] != 0;
}

bool sampler_observe_asleep(struct program *program, pid_t tid, enum thread_state state, observer *observe,
                            void *context) {
  pid_t pid = program->row.pid;
  char text[256], again[sizeof text];
  struct observation observation = {.state = state};
  int64_t slices = read_schedule(pid, tid).slices;
  if (procfs_read(text, sizeof text, "%d/task/%d/syscall", pid, tid) <= 0 ||
      !parse_syscall(text, &observation))
    return false;
  observation.time_ns = clock_now(&program->context->clock);
  uint8_t stack[STACK_COPY_SIZE];
  observation.snapshot.stack = stack;
  observation.snapshot.stack_size =
      proc_read_some(program->proc, observation.snapshot.registers[REGISTER_SP], stack, sizeof stack);
  procfs_read(again, sizeof again, "%d/task/%d/syscall", pid, tid);
  if (strcmp(text, again) != 0 || read_schedule(pid, tid).slices != slices) return false;
  observe(context, &observation);
  return true;
}
