#include "collector/tracee/adoption.h"

#include <errno.h>

#include "collector/proc/procfs.h"
#include "collector/tracee/internal.h"

enum { SEARCH_ATTEMPTS = 10 };

bool adoption_is_helper(const struct tracee *tracee, const struct loop_facts *facts) {
  return tracee->identity.runtime->is_helper_loop && tracee->identity.runtime->is_helper_loop(facts);
}

static void hint(struct thread *thread, uint64_t adopted, uint64_t stack_pointer) {
  g_array_append_vals(thread->tracee->hints,
                      &(struct loop_hint){thread->tid, thread->facts, adopted, stack_pointer}, 1);
}

static void take_loop(struct thread *thread, const struct loop_facts *facts, int64_t ns) {
  const struct libuv *libuv = tracee_libuv(thread->tracee)->code;
  thread->facts = *facts;
  thread->ignored = false;
  thread->fold.is_libuv = facts->address != 0;
  thread->fold.counts_iterations = facts->address && libuv && libuv->counts_iterations;
  if (thread->row.start_ns == UNMEASURED) thread->row.start_ns = ns;
}

static void resolve(struct thread *thread, int64_t ns) {
  const struct loaded_libuv *uv = tracee_libuv(thread->tracee);
  const struct event_adopt *adopt = &thread->adoption.unresolved;
  struct loop_facts facts = {.address = adopt->loop,
                             .epoll_fd = (int)adopt->head.value,
                             .counts_idle = adopt->head.flags & EVENT_COUNTS_IDLE};
  struct loop_facts found;
  bool sought = !adopt->loop && uv->code;
  if (sought && libuv_find_waiting_loop(uv, adopt->stack_pointer, facts.epoll_fd, &found)) facts = found;
  // The thread may have moved on, so that its stack shows the loop only at some later look.
  thread->adoption.attempts_left = sought && !facts.address ? thread->adoption.attempts_left - 1 : 0;
  if (adoption_is_helper(thread->tracee, &facts)) {
    thread->ignored = true;
    return;
  }
  take_loop(thread, &facts, ns);
  if (!adopt->loop) hint(thread, adopt->head.time, adopt->stack_pointer);
}

void adoption_event(struct thread *thread, const struct event_adopt *adopt, int64_t ns) {
  // A loop of the program's own that embeds a libuv one comes back at every turn.
  bool known = !adopt->loop && adopt->head.value == thread->adoption.unresolved.head.value &&
               adopt->stack_pointer == thread->adoption.unresolved.stack_pointer &&
               thread->adoption.unresolved_is_bare;
  // A libuv may have come by dlopen.
  if (!known && !tracee_libuv(thread->tracee)->code && !thread->adoption.examined)
    tracee_examine(thread->tracee, 0);
  thread->adoption.examined = true;
  if (known) {
    take_loop(thread, &(struct loop_facts){.epoll_fd = (int)adopt->head.value}, ns);
  } else if (adopt->loop) {
    struct event_adopt bare = thread->adoption.unresolved;
    thread->adoption.unresolved = *adopt;
    resolve(thread, ns);
    thread->adoption.unresolved = bare;
  } else {
    thread->adoption.unresolved = *adopt;
    thread->adoption.attempts_left = SEARCH_ATTEMPTS;
    resolve(thread, ns);
    thread->adoption.unresolved_is_bare = !thread->ignored && !thread->facts.address;
  }
  if (!thread->ignored) loop_fold_event(&thread->fold, &adopt->head, ns);
}

void adoption_found(struct thread *thread, const struct loop_facts *facts, uint64_t stack_pointer,
                    enum phase state, int64_t ns) {
  bool in_loop = facts->epoll_fd >= 0;
  if (in_loop && adoption_is_helper(thread->tracee, facts)) return;
  if (in_loop) take_loop(thread, facts, ns);
  if (in_loop && stack_pointer) hint(thread, 0, stack_pointer);
  if (thread->row.start_ns == UNMEASURED) thread->row.start_ns = ns;
  if (!thread->fold.observed) loop_fold_begin(&thread->fold, state, ns, state != PHASE_STARTUP);
}

// A loop without libuv has no return to tell of its end, but it closes its descriptor.
static void notice_closed_loop(struct thread *thread, int64_t ns) {
  const struct loop_fold *fold = &thread->fold;
  if (fold->is_libuv || !fold->observed || fold->waiting || fold->span.kind != EPISODE_STALL) return;
  g_autofree char *link = procfs_link("%d/fd/%d", thread->tracee->pid, thread->facts.epoll_fd);
  if (link ? strcmp(link, PROCFS_EPOLL) != 0 : errno == ENOENT)
    loop_fold_event(&thread->fold, &(struct event){.kind = EVENT_LEAVE}, ns);
}

void adoption_update(struct thread *thread, int64_t ns) {
  if (sampler_is_following(thread->sampler)) notice_closed_loop(thread, ns);
  if (thread->adoption.attempts_left > 0) resolve(thread, ns);
}

// In Go, Tokio and others, threads take turns at one descriptor. Only the last to have waited on it is the
// loop.
void adoption_follow_shared_loops(struct tracee *tracee) {
  if (tracee->identity.runtime->has_workers || g_hash_table_size(tracee->threads) < 2) return;
  g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
  TRACEE_EACH_THREAD(tracee, thread) {
    if (thread->fold.is_libuv || !thread->fold.observed || thread->facts.epoll_fd < 0) continue;
    void *key = GINT_TO_POINTER(thread->facts.epoll_fd);
    struct thread *other = g_hash_table_lookup(holders, key);
    bool holds = !other || thread->fold.waiting ||
                 (!other->fold.waiting && thread->fold.last_ns > other->fold.last_ns);
    struct thread *relieved = holds ? other : thread;
    if (holds) g_hash_table_insert(holders, key, thread);
    if (!relieved || relieved->fold.waiting) continue;
    // A stall that has been shown already stands.
    loop_fold_stop(&relieved->fold, relieved->monitor.span.row.episode.id ? relieved->seen_ns : 0);
    tracee_note(
        tracee,
        "Several of its threads take turns at one loop, and each is shown only while it has its turn.");
  }
}
