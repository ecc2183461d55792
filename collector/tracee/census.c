#include "collector/tracee/census.h"

#include "collector/proc/procfs.h"

#define PERF_PERIOD_NS (200 * NS_PER_US)
#define PATIENCE_NS (40 * NS_PER_MS)
#define GLANCE_US 500

enum { WHOLE_QUEUE = 16384, FRONT_OF_QUEUE = 128, MAX_AT_ONCE = 8 };

struct glance {
  pid_t tid;
  struct perf_sampler *perf;
  bool done;
  void (*observe)(void *context, pid_t tid, const struct observation *observation);
  void *context;
};

static void on_first_observation(void *context, const struct observation *observation) {
  struct glance *glance = context;
  if (!glance->done) glance->observe(glance->context, glance->tid, observation);
  glance->done = true;
}

static void glance_at(struct program *program, struct glance *glance, size_t *sampled) {
  struct thread_reading reading;
  if (glance->perf) perf_sampler_drain(glance->perf, &program->context->clock, on_first_observation, glance);
  if (!glance->done && !sampler_read_thread(program, glance->tid, &reading)) glance->done = true;
  if (!glance->done && reading.state != THREAD_RUNNING)
    sampler_observe_asleep(program, glance->tid, reading.state, on_first_observation, glance);
  if (!glance->done && !glance->perf && *sampled < MAX_AT_ONCE)
    *sampled += (glance->perf = perf_sampler_open(glance->tid, PERF_PERIOD_NS)) != NULL;
  if (!glance->done || !glance->perf) return;
  g_clear_pointer(&glance->perf, perf_sampler_close);
  --*sampled;
}

void census_observe(struct program *program, const GArray *tids,
                    void (*observe)(void *context, pid_t tid, const struct observation *), void *context) {
  g_autofree struct glance *glances = g_new(struct glance, tids->len);
  for (guint index = 0; index < tids->len; index++)
    glances[index] =
        (struct glance){.tid = g_array_index(tids, int, index), .observe = observe, .context = context};
  size_t sampled = 0;
  for (int64_t deadline = 0;; g_usleep(GLANCE_US)) {
    size_t left = 0;
    for (struct glance *glance = glances; glance < glances + tids->len; glance++) {
      if (!glance->done) glance_at(program, glance, &sampled);
      left += !glance->done;
    }
    int64_t now = clock_now(&program->context->clock);
    if (!deadline) deadline = now + PATIENCE_NS;
    if (!left || now > deadline) break;
  }
  for (guint index = 0; index < tids->len; index++) perf_sampler_close(glances[index].perf);
}

struct census {
  struct tracee *tracee;
  bool loops_too;
  GArray *sightings;
};

static void sight_worker(struct census *census, pid_t tid, const struct stack *stack) {
  struct program *program = &census->tracee->program;
  for (size_t index = 0; index < stack->count; index++) {
    uint64_t address = stack->addresses[index] - program->libuv_bias;
    if (address != program->libuv->work_return) continue;
    uint64_t item = memory_find_running_item(program, stack->stack_pointers[index]);
    if (item) g_array_append_vals(census->sightings, &(struct sighting){item, tid}, 1);
    return;
  }
}

// libuv notes the time as each wait ends, and perhaps again later, so a span is at least as old as that.
static int64_t busy_for_ns(struct program *program, const struct loop_facts *loop, int64_t ns) {
  int64_t their_ns = ns + program->context->clock.host_start_ns + procfs_monotonic_offset(program->row.pid);
  return loop->time_ms < (uint64_t)their_ns / NS_PER_MS ? their_ns - (int64_t)loop->time_ms * NS_PER_MS : 0;
}

static void sight_loop(struct tracee *tracee, pid_t tid, const struct observation *observation,
                       const struct stack *stack) {
  struct program *program = &tracee->program;
  const struct thread *known = tracee_find_thread(tracee, tid);
  if (known && known->fold.observed) return;
  int waits_on = call_epoll_fd(observation);
  uint64_t stack_pointer = observation->snapshot.registers[REGISTER_SP];
  size_t run = program_run_frame(program, stack);
  struct loop_facts loop = {.epoll_fd = waits_on}, found;
  enum phase state = PHASE_WAIT;
  if (run < stack->count && memory_find_running_loop(program, stack->stack_pointers[run], &found)) {
    loop = found;
    if (loop.epoll_fd != waits_on) state = PHASE_UNKNOWN;
    stack_pointer = stack->stack_pointers[run];
  } else if (waits_on >= 0) {
    if (program->libuv && memory_find_waiting_loop(program, stack_pointer, waits_on, &found)) loop = found;
  } else if (tid != program->row.pid || program_phase(program, stack) != PHASE_OUTSIDE) {
    return;
  }
  // Node's first thread is in a helper's loop only during a call such as execSync, from outside its own.
  if (loop.epoll_fd < 0 || (program->is_node && !loop.counts_idle && tid == program->row.pid)) {
    loop = (struct loop_facts){.epoll_fd = -1};
    state = PHASE_OUTSIDE;
  }
  struct thread *thread = tracee_thread(tracee, tid);
  if (!thread) return;
  if (state == PHASE_UNKNOWN) thread->watch.earlier_ns = busy_for_ns(program, &loop, observation->time_ns);
  thread_found(thread, &loop, stack_pointer, state, observation->time_ns);
  if (!thread->ignored) thread_describe_handles(thread);
}

static void on_thread(void *context, pid_t tid, const struct observation *observation) {
  struct census *census = context;
  struct program *program = &census->tracee->program;
  struct stack stack = {0};
  if (program->libuv) stack_walk(program->walker, &observation->snapshot, &stack);
  if (program->libuv && program->libuv->has_pool) sight_worker(census, tid, &stack);
  if (census->loops_too) sight_loop(census->tracee, tid, observation, &stack);
}

static void survey(struct tracee *tracee, bool threads_too, bool loops_too) {
  struct program *program = &tracee->program;
  g_autoptr(GArray) sightings = g_array_new(FALSE, FALSE, sizeof(struct sighting));
  g_autoptr(GArray) queued = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  int64_t ns = clock_now(&program->context->clock);
  if (threads_too) {
    g_autoptr(GArray) tids = procfs_list(TRACEE_MAX_THREADS, "%d/task", program->row.pid);
    census_observe(program, tids, on_thread, &(struct census){tracee, loops_too, sightings});
  }
  if (!program->libuv || !program->libuv->has_pool) return;
  // Where it is looked at again and again, its front shows well enough whether it moves.
  bool once = tracee->pool.traced || program->row.source == SOURCE_PROC;
  memory_list_queued(program, queued, once ? WHOLE_QUEUE : FRONT_OF_QUEUE);
  for (guint index = 0; index < queued->len; index++)
    g_array_append_vals(sightings, &(struct sighting){g_array_index(queued, uint64_t, index), 0}, 1);
  pool_fold_survey(&tracee->pool, sightings, threads_too, ns);
}

void census_take(struct tracee *tracee) {
  survey(tracee, true, true);
}

void census_pool(struct tracee *tracee, bool workers_too) {
  survey(tracee, workers_too, false);
}

void census_guess(struct tracee *tracee) {
  struct program *program = &tracee->program;
  TRACEE_EACH_THREAD(tracee, thread) if (thread->fold.observed) return;
  g_autoptr(GArray) descriptors = procfs_find_descriptors(program->row.pid, PROCFS_EPOLL, 1);
  struct thread *thread = descriptors->len ? tracee_thread(tracee, program->row.pid) : NULL;
  if (!thread) return;
  // With no stack pointer the source is not told, and adopts the first wait that it sees.
  struct loop_facts loop = {.epoll_fd = g_array_index(descriptors, int, 0), .counts_idle = true};
  thread_found(thread, &loop, 0, PHASE_UNKNOWN, clock_now(&program->context->clock));
}
