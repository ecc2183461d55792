#include "collector/source/proc_source.h"

#include "collector/tracee/instant.h"
#include "trace/each.h"

struct proc_feed {
  struct feed feed;
  struct tracee *tracee;
  const struct clock *clock;
};

static void note_wait(void *thread, const struct observation *observation) {
  if (observation_epoll_fd(observation) == thread_loop(thread)->epoll_fd) thread_gap(thread);
}

// That a loop has turned shows in libuv's count, or before 1.45 in its clock. Any other is caught in its
// wait.
static int64_t drain(struct feed *feed, int64_t ns) {
  const struct proc_feed *source = (struct proc_feed *)feed;
  const struct loaded_libuv *uv = tracee_libuv(source->tracee);
  tracee_stir(source->tracee);
  EACH_VALUE(struct thread, thread, tracee_threads(source->tracee)) {
    const struct loop_fold *fold = thread_fold(thread);
    const struct loop_facts *found = thread_loop(thread);
    if (!fold->observed || fold->waiting || found->epoll_fd < 0) continue;
    struct loop_facts now;
    if (!libuv_read_loop(uv, found->address, &now)) {
      observe_asleep(uv->proc, thread_tid(thread), source->clock, THREAD_ASLEEP, note_wait, thread);
    } else if (fold->counts_iterations ? now.iterations != found->iterations
                                       : now.time_ms != found->time_ms) {
      thread_gap(thread);
    }
  }
  return ns;
}

static int64_t close_source(struct feed *feed, int64_t ns, bool exited) {
  g_autofree struct proc_feed *source = (struct proc_feed *)feed;
  if (!exited) instant_write(source->tracee);
  return ns;
}

struct feed *proc_source_start(struct tracee *tracee, const struct clock *clock) {
  static const struct feed_methods methods = {.drain = drain, .close = close_source};
  return g_memdup2(&(struct proc_feed){{&methods}, tracee, clock}, sizeof(struct proc_feed));
}
