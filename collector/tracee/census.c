#include "collector/tracee/census.h"

#include "collector/proc/procfs.h"
#include "collector/sample/glance.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/nesting.h"
#include "collector/tracee/thread.h"

#define LONGEST_GUESS_DELAY_NS (100 * NS_PER_MS)

struct look {
  struct tracee *tracee;
  bool loops_too;
  GArray *sightings;
};

static struct calling_frame frame_at(const struct stack *stack, size_t index) {
  return (struct calling_frame){stack->stack_pointers[index], stack->kept_at[index]};
}

static void sight_worker(struct look *look, pid_t tid, const struct stack *stack) {
  const struct loaded_libuv *uv = tracee_libuv(look->tracee);
  for (size_t index = 0; index < stack->count; index++) {
    if (stack->addresses[index] - uv->bias != uv->code->work_return) continue;
    uint64_t item = libuv_find_running_item(uv, frame_at(stack, index));
    if (item) g_array_append_vals(look->sightings, &(struct sighting){item, tid}, 1);
    return;
  }
}

// libuv notes the time as each wait ends, and perhaps again later, so a span is at least as old as that.
static int64_t busy_for_ns(const struct tracee *tracee, const struct loop_facts *loop, int64_t ns) {
  int64_t their_ns = ns + tracee->setup->clock->host_start_ns + procfs_monotonic_offset(tracee->pid);
  return loop->time_ms < (uint64_t)their_ns / NS_PER_MS ? their_ns - (int64_t)loop->time_ms * NS_PER_MS : 0;
}

static void sight_loop(struct tracee *tracee, pid_t tid, const struct observation *observation,
                       const struct stack *stack) {
  const struct loaded_libuv *uv = tracee_libuv(tracee);
  const struct thread *known = tracee_find_thread(tracee, tid);
  if (known && known->fold.observed) return;
  int waits_on = observation_epoll_fd(observation);
  uint64_t stack_pointer = observation->snapshot.registers[REGISTER_SP];
  size_t run = libuv_run_frame(uv, stack->addresses, stack->count);
  enum phase phase = libuv_stack_phase(uv, stack->addresses, stack->count, stack->complete);
  struct loop_facts loop = {.epoll_fd = waits_on}, found;
  enum phase state = PHASE_WAIT;
  // A wait that uv_run itself makes names the loop surely; a pointer that lies on the stack may be stale.
  size_t runs = nesting_count_runs(uv, stack);
  bool waits_in_run =
      waits_on >= 0 && runs == 1 && libuv_find_waiting_loop(uv, stack_pointer, waits_on, &found);
  if (!waits_in_run && runs && libuv_find_running_loop(uv, frame_at(stack, run), &found)) {
    loop = found;
    if (loop.epoll_fd != waits_on || runs > 1) state = PHASE_UNKNOWN;
    stack_pointer = stack->stack_pointers[run];
  } else if (waits_on >= 0) {
    if (uv->code && libuv_find_waiting_loop(uv, stack_pointer, waits_on, &found)) loop = found;
  } else if (tid != tracee->pid || phase != PHASE_OUTSIDE) {
    return;
  }
  // A first thread is in a helper's loop only during a call that waits for a child, from outside its own.
  if (loop.epoll_fd < 0 || (adoption_is_helper(tracee, &loop) && tid == tracee->pid)) {
    loop = (struct loop_facts){.epoll_fd = -1};
    state = PHASE_OUTSIDE;
  }
  struct thread *thread = tracee_thread(tracee, tid);
  if (!thread) return;
  if (state == PHASE_UNKNOWN) thread->monitor.earlier_ns = busy_for_ns(tracee, &loop, observation->time_ns);
  thread->monitor.latest_phase = phase;
  adoption_found(thread, &loop, stack_pointer, state, observation->time_ns);
  if (waits_on >= 0 && waits_on == thread->facts.epoll_fd) {
    uint32_t frame = (uint32_t)observation->snapshot.registers[REGISTER_SP];
    *(state == PHASE_WAIT ? &thread->fold.home_frame : &thread->fold.nested_frame) = frame;
  }
  if (!thread->ignored) thread_describe_handles(thread);
}

static void on_thread(void *context, const struct observation *observation) {
  struct look *look = context;
  const struct libuv *libuv = tracee_libuv(look->tracee)->code;
  struct stack stack = {0};
  if (libuv) stack_walk(look->tracee->walker, &observation->snapshot, &stack);
  if (libuv && libuv->has_pool) sight_worker(look, observation->snapshot.tid, &stack);
  if (look->loops_too) sight_loop(look->tracee, observation->snapshot.tid, observation, &stack);
}

static void look_at_threads(struct look look) {
  g_autoptr(GArray) tids = procfs_list(TRACEE_MAX_THREADS, "%d/task", look.tracee->pid);
  glance_at_threads(look.tracee->proc, tids, look.tracee->setup->clock, on_thread, &look);
}

void census_find_work(struct tracee *tracee, GArray *sightings) {
  look_at_threads((struct look){tracee, false, sightings});
}

static void take_census(struct tracee *tracee) {
  g_autoptr(GArray) sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting));
  int64_t ns = tracee_now(tracee);
  look_at_threads((struct look){tracee, true, sightings});
  pool_survey(tracee, sightings, ns);
}

static void guess(struct tracee *tracee) {
  TRACEE_EACH_THREAD(tracee, thread) if (thread->fold.observed) return;
  g_autoptr(GArray) descriptors = procfs_find_descriptors(tracee->pid, PROCFS_EPOLL, 1);
  struct thread *thread = descriptors->len ? tracee_thread(tracee, tracee->pid) : NULL;
  if (!thread) return;
  // With no stack pointer the source is not told, and adopts the first wait that it sees.
  struct loop_facts loop = {.epoll_fd = g_array_index(descriptors, int, 0), .counts_idle = true};
  adoption_found(thread, &loop, 0, PHASE_UNKNOWN, tracee_now(tracee));
}

struct census census_new(void) {
  return (struct census){NEVER, NEVER};
}

void tracee_request_census(struct tracee *tracee, int64_t ns) {
  tracee->census.due_ns = ns;
  tracee_stir(tracee);
}

void census_update(struct tracee *tracee, int64_t ns) {
  struct census *census = &tracee->census;
  if (ns >= census->due_ns) {
    census->due_ns = NEVER;
    take_census(tracee);
    census->guess_ns = tracee_now(tracee) + MIN(tracee->setup->threshold_ns, LONGEST_GUESS_DELAY_NS);
  } else if (ns >= census->guess_ns) {
    census->guess_ns = NEVER;
    guess(tracee);
  }
}

int64_t census_due_ns(const struct census *census) {
  return MIN(census->due_ns, census->guess_ns);
}
