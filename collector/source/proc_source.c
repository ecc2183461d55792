#include "collector/source/proc_source.h"

#include "collector/tracee/census.h"

// A queue that holds something is given this long to show that it is stuck, and its workers to be named.
#define QUEUE_PATIENCE_NS (250 * NS_PER_MS)
#define LONGEST_LOOK_NS (100 * NS_PER_MS)

static void note_wait(void *context, const struct observation *observation) {
  struct thread *thread = context;
  if (call_epoll_fd(observation) == thread->facts.epoll_fd) thread_gap(thread);
}

// That a loop has turned shows in libuv's count, or before 1.45 in its clock. Any other is caught in its
// wait.
static int64_t drain(void *context, int64_t ns) {
  struct tracee *tracee = context;
  struct program *program = &tracee->program;
  TRACEE_EACH_THREAD(tracee, thread) {
    if (!thread->fold.observed || thread->fold.waiting || thread->ignored) continue;
    struct loop_facts now;
    bool read = memory_read_loop(program, thread->facts.address, &now);
    if (read && (thread->fold.counts_iterations ? now.iterations != thread->facts.iterations
                                                : now.time_ms != thread->facts.time_ms)) {
      thread_gap(thread);
    } else if (!read) {
      sampler_observe_asleep(program, thread->tid, THREAD_ASLEEP, note_wait, thread);
    }
  }
  return ns;
}

static void write_instant(void *context, pid_t tid, const struct observation *observation) {
  struct tracee *tracee = context;
  struct program *program = &tracee->program;
  struct thread *thread = tracee_find_thread(tracee, tid);
  struct sample *sample = sample_new(program, tid, observation, &thread->watch.peers);
  const struct frame *culprit = sample_culprit(sample);
  bool waits = thread->facts.epoll_fd >= 0 && call_epoll_fd(observation) == thread->facts.epoll_fd;
  struct episode episode = {
      .kind = EPISODE_INSTANT,
      .process = program_id(program),
      .loop = thread_loop_id(thread),
      .start_ns = observation->time_ns,
      .phase = waits ? PHASE_WAIT : sample->phase,
      .running_ns = UNMEASURED,
      .asleep_ns = UNMEASURED,
      .runnable_ns = UNMEASURED,
      .culprit = culprit && !waits ? trace_write_frame(program->context->writer, culprit) : 0,
      .stack = trace_write_stack(program->context->writer, sample->frames, sample->frame_count),
      .samples = 1};
  trace_write_episode(program->context->writer, &episode, NULL, 0);
  sample_unref(sample);
}

static bool is_stalled(const struct thread *thread) {
  const struct loop_fold *fold = &thread->fold;
  return fold->observed && !fold->waiting && fold->span.kind == EPISODE_STALL &&
         thread->seen_ns - fold->span.start_ns >= fold->stall_ns;
}

static int64_t close_source(void *context, int64_t ns) {
  struct tracee *tracee = context;
  g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(int));
  TRACEE_EACH_THREAD(tracee, thread) {
    bool has_loop = !thread->ignored || thread->fold.observed;
    if (has_loop && !is_stalled(thread)) g_array_append_val(tids, thread->tid);
  }
  if (!tracee->over) census_observe(&tracee->program, tids, write_instant, tracee);
  return ns;
}

void proc_source_start(struct tracee *tracee) {
  static const struct source_methods methods = {.drain = drain, .close = close_source};
  tracee_set_source(tracee, &methods, tracee);
}

bool proc_source_is_done(const struct tracee *tracee) {
  bool found = false;
  TRACEE_EACH_THREAD(tracee, thread) {
    const struct loop_fold *fold = &thread->fold;
    found |= !thread->ignored || fold->observed;
    bool busy = fold->observed && !fold->waiting && fold->span.kind == EPISODE_STALL;
    if (busy && thread->seen_ns - fold->span.start_ns < MIN(fold->stall_ns + 20 * NS_PER_MS, LONGEST_LOOK_NS))
      return false;
  }
  if (tracee->census_ns != INT64_MAX || (!found && tracee->guess_ns != INT64_MAX)) return false;
  const struct pool_request *oldest = tracee->pool.queued.head ? tracee->pool.queued.head->data : NULL;
  return !oldest || tracee->pool_is_late ||
         tracee->seen_ns - tracee->program.row.start_ns > 2 * QUEUE_PATIENCE_NS;
}
