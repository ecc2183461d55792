#include "collector/tracee/instant.h"

#include "collector/sample/glance.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/thread.h"

// A queue that holds something is given this long to show that it is stuck, and its workers to be named.
#define QUEUE_PATIENCE_NS (250 * NS_PER_MS)
#define LONGEST_LOOK_NS (100 * NS_PER_MS)

static void write_instant(void *context, const struct observation *observation) {
  struct tracee *tracee = context;
  struct thread *thread = tracee_find_thread(tracee, observation->snapshot.tid);
  struct sample *sample =
      resolver_sample(&tracee->resolver, observation,
                      (struct resolving){&thread->facts, .keeps_idle = true, .closely = true});
  bool waits = thread->facts.epoll_fd >= 0 && observation_epoll_fd(observation) == thread->facts.epoll_fd;
  thread->monitor.latest_phase = sample->facts.phase;
  rows_write_instant(tracee->rows, thread_loop_id(thread), sample, waits);
  sample_unref(sample);
}

static bool is_stalled(const struct thread *thread) {
  const struct loop_fold *fold = &thread->fold;
  return fold->observed && !fold->waiting && fold->span.kind == EPISODE_STALL &&
         thread->seen_ns - fold->span.start_ns >= fold->stall_ns;
}

void instant_write(struct tracee *tracee) {
  g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(int));
  TRACEE_EACH_THREAD(tracee, thread) {
    bool has_loop = !thread->ignored || thread->fold.observed;
    if (has_loop && !is_stalled(thread)) g_array_append_val(tids, thread->tid);
  }
  glance_at_threads(tracee->proc, tids, tracee->setup->clock, write_instant, tracee);
}

bool instant_is_known(const struct tracee *tracee) {
  bool found = false;
  TRACEE_EACH_THREAD(tracee, thread) {
    const struct loop_fold *fold = &thread->fold;
    found |= !thread->ignored || fold->observed;
    bool busy = fold->observed && !fold->waiting && fold->span.kind == EPISODE_STALL;
    if (busy && thread->seen_ns - fold->span.start_ns < MIN(fold->stall_ns + 20 * NS_PER_MS, LONGEST_LOOK_NS))
      return false;
  }
  if (tracee->census.due_ns != NEVER || (!found && tracee->census.guess_ns != NEVER)) return false;
  const struct pool_request *oldest =
      tracee->pool.fold.queued.head ? tracee->pool.fold.queued.head->data : NULL;
  return !oldest || tracee->pool.is_late || tracee->seen_ns - tracee_start_ns(tracee) > 2 * QUEUE_PATIENCE_NS;
}
