#include "collector/source/lookout.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// A read that took longer was interrupted, and so has no one time.
#define LONGEST_READ_NS (100 * NS_PER_US)

enum { READ_ATTEMPTS = 3, TOP_OF_STACK = 64 * 1024 };

// What the process wrote is not trusted to be a time.
static int64_t our_time(const struct lookout *lookout, uint64_t their_ns) {
  return (int64_t)MIN(their_ns, INT64_MAX / 4) - lookout->zero_ns;
}

static bool read_counters(struct lookout *lookout, struct counters *counters) {
  for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
    int64_t start_ns = clock_now(lookout->clock);
    if (!counters_read(lookout->proc, lookout->state.counters, lookout->counts_iterations, counters))
      return false;
    lookout->look.time_ns = clock_now(lookout->clock);
    if (lookout->look.time_ns - start_ns < LONGEST_READ_NS) break;
  }
  return true;
}

bool lookout_look(struct lookout *lookout) {
  struct loop_state *state = &lookout->state;
  struct counters counters;
  bool first = !state->counters;
  if ((first && !counters_read_loop(lookout->proc, lookout->loop, state)) ||
      !read_counters(lookout, &counters))
    return false;
  // One read is enough for a loop that is still in the same wait.
  if (counters.wait_start_ns && memcmp(&counters, &lookout->counters, sizeof counters) == 0) return true;
  uint64_t address = state->counters;
  if (!counters_read_loop(lookout->proc, lookout->loop, state) || state->counters != address) return false;
  lookout->counters = counters;
  lookout->look =
      (struct look){.time_ns = lookout->look.time_ns,
                    .iterations = counters.iterations,
                    .events = counters.events,
                    .idle_ns = (int64_t)MIN(counters.idle_ns, INT64_MAX / 4),
                    .waiting = counters.wait_start_ns != 0,
                    .wait_start_ns = our_time(lookout, counters.wait_start_ns),
                    .timeout_ms = counters.wait_start_ns ? counters_timeout_ms(lookout->proc, state) : 0,
                    .clock_ns = our_time(lookout, state->clock_ms * NS_PER_MS),
                    .watched = state->watched,
                    .timers = state->timers,
                    .handles = state->handles,
                    .requests = state->requests};
  return true;
}

// The kernel knows of one address in a thread's descriptor, which libc keeps just above the thread's stack.
uint64_t lookout_find_on_stack(struct proc *proc, pid_t tid) {
  uint64_t top = 0;
  size_t size;
  if (syscall(SYS_get_robust_list, tid, &top, &size) != 0 || top < TOP_OF_STACK) return 0;
  return counters_find_loop(proc, top - TOP_OF_STACK, top);
}

// Variables that begin as zeros follow a file's other variables, mostly in a mapping of no file.
uint64_t lookout_find_default(struct proc *proc, uint64_t code) {
  const struct mapping *file = proc_mapping_at(proc, code);
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t index = 0; file && index < count; index++) {
    const struct mapping *each = &mappings[index];
    if (!each->writable || each->inode != file->inode || each->device != file->device) continue;
    bool goes_on = index + 1 < count && each[1].start == each->end && !each[1].inode;
    uint64_t loop = counters_find_loop(proc, each->start, each[goes_on].end);
    if (loop) return loop;
  }
  return 0;
}
