#include "collector/source/missed_wakes.h"

#include "collector/libuv/counters.h"
#include "collector/proc/procfs.h"
#include "trace/each.h"

#define CHECKS_A_THRESHOLD 3

struct suspect {
  pid_t tid;
  int64_t wait_start_ns;
};

struct missed_wakes missed_wakes_new(void) {
  return (struct missed_wakes){.suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect))};
}

void missed_wakes_clear(struct missed_wakes *missed) {
  g_array_unref(missed->suspects);
}

static bool is_awake(const struct tracee *tracee, const struct thread *thread) {
  struct proc *proc = tracee_libuv(tracee)->proc;
  struct loop_state state;
  struct counters counters;
  if (thread_loop(thread)->counts_idle && counters_read_loop(proc, thread_loop(thread)->address, &state))
    return counters_read(proc, state.counters, thread_fold(thread)->counts_iterations, &counters) &&
           !counters.wait_start_ns;
  char call[32];
  return procfs_read(call, sizeof call, "%d/task/%d/syscall", tracee_pid(tracee), thread_tid(thread)) > 0 &&
         (!g_ascii_isdigit(call[0]) || !syscall_is_epoll_wait((int)g_ascii_strtoll(call, NULL, 10)));
}

// libuv sets its clock as a wait ends. Otherwise it is only known to have been between two checks.
static int64_t wake_time(const struct missed_wakes *missed, const struct tracee *tracee,
                         const struct thread *thread, const struct clock *clock) {
  struct loop_facts facts;
  if (!libuv_read_loop(tracee_libuv(tracee), thread_loop(thread)->address, &facts))
    return (missed->before_ns + missed->checked_ns) / 2;
  int64_t ns = clock_from_host(
      clock, facts.time_ms * NS_PER_MS - (uint64_t)procfs_monotonic_offset(tracee_pid(tracee)));
  return CLAMP(ns, missed->before_ns, missed->checked_ns);
}

void missed_wakes_check(struct missed_wakes *missed, struct tracee *tracee, const struct tracee_setup *setup,
                        int64_t ns) {
  // By now any wake that the hooks heard before the last check has been folded.
  EACH (struct suspect, suspect, missed->suspects) {
    struct thread *thread = tracee_find_thread(tracee, suspect->tid);
    const struct loop_fold *fold = thread ? thread_fold(thread) : NULL;
    if (!fold || !fold->observed || !fold->waiting || fold->wait_start_ns != suspect->wait_start_ns) continue;
    thread_event(thread, &(struct event){.kind = EVENT_WAKE, .flags = EVENT_UNCOUNTED},
                 wake_time(missed, tracee, thread, setup->clock));
    tracee_stir(tracee);
  }
  g_array_set_size(missed->suspects, 0);
  if (ns - missed->checked_ns < setup->threshold_ns / CHECKS_A_THRESHOLD) return;
  missed->before_ns = missed->checked_ns;
  missed->checked_ns = ns;
  EACH_VALUE(struct thread, thread, tracee_threads(tracee)) {
    const struct loop_fold *fold = thread_fold(thread);
    if (fold->observed && fold->waiting && is_awake(tracee, thread))
      g_array_append_vals(missed->suspects, &(struct suspect){thread_tid(thread), fold->wait_start_ns}, 1);
  }
}
