#include "collector/tracee/adoption.h"

#include <errno.h>

#include "collector/proc/procfs.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/nesting.h"

#define GUESS_CHECKED_NS (10 * NS_PER_S)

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
  if (facts->epoll_fd != thread->facts.epoll_fd) thread->fold.home_frame = 0;
  thread->adoption.guessed = false;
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
  thread->adoption.guessed = in_loop && state == PHASE_UNKNOWN;
}

void adoption_take_unseen(struct thread *thread, const struct loop_facts *facts) {
  take_loop(thread, facts, tracee_now(thread->tracee));
  // Every wait on another descriptor lies below this, and so is nested.
  hint(thread, 0, UINT64_MAX);
}

bool adoption_join_counters(struct thread *thread, uint64_t iterations, bool waiting, bool has_idled,
                            int64_t ns) {
  struct loop_fold *fold = &thread->fold;
  // A loop that was only ever looked at may have turned any number of times since.
  bool heard = fold->observed && (fold->wait_frame || fold->knows_iterations);
  bool moved = heard ? fold->knows_iterations && fold->iterations != (uint32_t)iterations
                     : iterations != thread->facts.iterations;
  if (!heard && (moved || waiting != fold->waiting)) loop_fold_stop(fold, 0);
  loop_fold_lose_phases(fold, ns);
  if (!fold->observed || !fold->knows_iterations) fold->iterations = (uint32_t)iterations;
  fold->knows_iterations = true;
  thread->adoption.guessed = false;
  if (fold->observed) return moved || waiting != fold->waiting;
  enum phase state = waiting ? PHASE_WAIT : iterations || has_idled ? PHASE_UNKNOWN : PHASE_STARTUP;
  loop_fold_begin(fold, state, ns, state != PHASE_STARTUP && !thread->row.id);
  return false;
}

// A thread that was taken to be busy in one loop, and sleeps in a wait of another that no callback runs, was
// taken wrongly.
static void check_guess(void *context, const struct observation *observation) {
  struct thread *thread = context;
  const struct loaded_libuv *uv = tracee_libuv(thread->tracee);
  struct loop_facts facts = {.epoll_fd = observation_epoll_fd(observation)}, found;
  uint64_t stack_pointer = observation->snapshot.registers[REGISTER_SP];
  if (facts.epoll_fd < 0) return;
  struct stack stack = {0};
  if (uv->code) stack_walk(thread->tracee->walker, &observation->snapshot, &stack);
  if (uv->code && libuv_find_waiting_loop(uv, stack_pointer, facts.epoll_fd, &found)) facts = found;
  thread->adoption.guessed = false;
  if (nesting_count_runs(uv, &stack) > 1 || adoption_is_helper(thread->tracee, &facts)) return;
  // A stall that has been shown already stands.
  loop_fold_stop(&thread->fold, thread->monitor.span.row.episode.id ? thread->seen_ns : 0);
  adoption_found(thread, &facts, stack_pointer, PHASE_WAIT, observation->time_ns);
}

static void follow_guess(struct thread *thread) {
  const struct loop_fold *fold = &thread->fold;
  struct tracee *tracee = thread->tracee;
  thread->adoption.guessed = fold->observed && !fold->waiting && fold->span.began_earlier &&
                             tracee_now(tracee) - fold->span.start_ns < GUESS_CHECKED_NS;
  // Its own wait is about to be told of by the source.
  char call[64], *arguments;
  if (thread->adoption.guessed &&
      procfs_read(call, sizeof call, "%d/task/%d/syscall", tracee->pid, thread->tid) > 0 &&
      syscall_is_epoll_wait((int)g_ascii_strtoll(call, &arguments, 10)) &&
      g_ascii_strtoll(arguments, NULL, 16) != thread->facts.epoll_fd)
    observe_asleep(tracee->proc, thread->tid, tracee->setup->clock, THREAD_ASLEEP, check_guess, thread);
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
  if (thread->adoption.guessed) follow_guess(thread);
  nesting_check(thread);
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
