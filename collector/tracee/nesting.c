#include "collector/tracee/nesting.h"

#include <time.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/tracee/internal.h"

// A child's start is kept in clock ticks, and the first waits after it may have passed unseen.
#define CHILD_SLACK_NS (40 * NS_PER_MS)

// The probe gives its own frame, a little above the system call's. And libc's grows a little once a process
// has a second thread.
enum { WRAPPERS_SIZE = 512 };

static bool is_run(const struct loaded_libuv *uv, const struct stack *stack, size_t index) {
  return libuv_run_frame(uv, &stack->addresses[index], 1) == 0;
}

size_t nesting_count_runs(const struct loaded_libuv *uv, const struct stack *stack) {
  size_t runs = 0;
  // Functions that are inlined into it share its frame.
  for (size_t index = 0; index < stack->count; index++)
    runs += is_run(uv, stack, index) &&
            (!index || stack->stack_pointers[index] != stack->stack_pointers[index - 1]);
  return runs;
}

static uint64_t file_at(struct proc *proc, uint64_t address) {
  const struct mapping *mapping = proc_mapping_at(proc, address);
  return mapping ? mapping->inode : 0;
}

// A program may run its callbacks between calls of uv_run, as Neovim does, and may also call uv_run from
// deeper down in no callback at all. In a callback, the code that calls uv_run has been entered again from
// another library, such as an interpreter, below where it usually calls from.
static bool is_called_back(const struct loaded_libuv *uv, const struct stack *stack, uint32_t depth) {
  size_t caller = libuv_run_frame(uv, stack->addresses, stack->count) + 1, index = caller;
  if (caller >= stack->count || depth <= WRAPPERS_SIZE) return false;
  uint64_t file = file_at(uv->proc, stack->addresses[caller]);
  while (index < stack->count && file_at(uv->proc, stack->addresses[index]) == file) index++;
  if (index == stack->count || stack->stack_pointers[index] >= stack->stack_pointers[caller] + depth)
    return false;
  while (index < stack->count && file_at(uv->proc, stack->addresses[index]) != file) index++;
  return index < stack->count;
}

static bool has_child_since(const struct thread *thread, int64_t ns) {
  g_autoptr(GArray) children = procfs_thread_children(thread->tracee->pid, thread->tid);
  struct procfs_stat newest;
  struct timespec boot;
  if (!children->len || !procfs_stat(g_array_index(children, int, children->len - 1), &newest) ||
      clock_gettime(CLOCK_BOOTTIME, &boot) != 0)
    return false;
  int64_t age_ns =
      boot.tv_sec * NS_PER_S + boot.tv_nsec - newest.start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
  return age_ns < tracee_now(thread->tracee) - ns + CHILD_SLACK_NS;
}

static void judge(void *context, const struct observation *observation) {
  struct thread *thread = context;
  struct loop_fold *fold = &thread->fold;
  const struct loaded_libuv *uv = tracee_libuv(thread->tracee);
  if (observation_epoll_fd(observation) != thread->facts.epoll_fd ||
      fold->wait_frame - (uint32_t)observation->snapshot.registers[REGISTER_SP] > WRAPPERS_SIZE)
    return;
  struct stack stack = {0};
  stack_walk(thread->tracee->walker, &observation->snapshot, &stack);
  if (nesting_count_runs(uv, &stack) > 1 || is_called_back(uv, &stack, fold->home_frame - fold->wait_frame)) {
    thread->facts.nested_for_child = has_child_since(thread, fold->span.start_ns);
    loop_fold_find_nested(fold);
  } else {
    fold->home_frame = fold->wait_frame;
  }
}

void nesting_check(struct thread *thread) {
  const struct loop_fold *fold = &thread->fold;
  struct tracee *tracee = thread->tracee;
  thread->facts.nested_for_child &= fold->nested_frame != 0;
  if (fold->is_libuv && fold->observed && fold->waiting && fold->wait_timeout_ns && fold->wait_frame &&
      fold->wait_frame != fold->home_frame)
    observe_asleep(tracee->proc, thread->tid, tracee->setup->clock, THREAD_ASLEEP, judge, thread);
}
