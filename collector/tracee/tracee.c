#include "collector/tracee/tracee.h"

#include "collector/proc/name.h"
#include "collector/proc/procfs.h"
#include "collector/sample/perf.h"
#include "collector/tracee/backlog.h"
#include "collector/tracee/checkup.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/thread.h"

// Symbols are read once a process has shown that it lasts, so that they are ready for its first stall.
#define PREPARE_AFTER_NS (100 * NS_PER_MS)
#define CENSUS_AFTER_LOSS_NS (50 * NS_PER_MS)
#define SETTLED_NS (5 * NS_PER_S)
#define CHECK_PERIOD_NS NS_PER_S

struct tracee *tracee_open(const struct tracee_setup *setup, pid_t pid, enum source source, int64_t start_ns,
                           GError **error) {
  struct proc *proc = proc_open(pid, error);
  if (!proc) return NULL;
  g_autofree char *command = procfs_command(pid);
  struct stack_walker *walker = stack_walker_new(proc, &setup->stack);
  struct tracee *tracee = g_new(struct tracee, 1);
  *tracee = (struct tracee){.setup = setup,
                            .pid = pid,
                            .proc = proc,
                            .identity = {.runtime = runtime_default(), .libuv.proc = proc},
                            .walker = walker,
                            .resolver = {.identity = &tracee->identity, .walker = walker},
                            .rows = rows_new(setup->ledger, pid, source, start_ns, command),
                            .threads = g_hash_table_new(NULL, NULL),
                            .hints = g_array_new(FALSE, FALSE, sizeof(struct loop_hint)),
                            .census = census_new(),
                            .backlog = backlog_new(),
                            .checkup = checkup_new()};
  pool_init(tracee);
  return tracee;
}

void tracee_close(struct tracee *tracee, int64_t ns, bool ongoing) {
  if (ongoing) {
    tracee_rename(tracee);
    checkup_take_last(tracee);
  }
  pool_clear(tracee, ongoing);
  TRACEE_EACH_THREAD(tracee, thread) {
    if (ongoing) thread_describe_handles(thread);
    thread_free(thread, ongoing ? thread->seen_ns : ns, ongoing);
  }
  checkup_close(tracee, ns, ongoing);
  if (tracee->cgroup) cgroup_close(tracee->cgroup);
  g_hash_table_unref(tracee->threads);
  g_array_unref(tracee->hints);
  backlog_free(tracee->backlog);
  rows_close(tracee->rows, ns);
  resolver_clear(&tracee->resolver);
  stack_walker_free(tracee->walker);
  proc_close(tracee->proc);
  g_free(tracee);
}

bool tracee_examine(struct tracee *tracee, uint64_t address) {
  if (tracee->examined) proc_refresh(tracee->proc);
  tracee->examined = true;
  struct identity *identity = &tracee->identity;
  struct loaded_libuv before = identity->libuv, caller = libuv_find_at(tracee->proc, address);
  *identity = runtime_identify(tracee->proc);
  if (caller.code || before.code) identity->libuv = caller.code ? caller : before;
  stack_walker_set_interpreter(tracee->walker, identity->runtime->interpreter);
  const struct libuv *libuv = identity->libuv.code;
  rows_set_runtime(tracee->rows, identity->title, libuv ? libuv->version : NULL);
  if (libuv && !libuv->has_phases)
    tracee_note(tracee,
                "This libuv's code was not recognised, so ticks and stalls come from its epoll calls, with "
                "no phases.");
  if (libuv && !libuv->has_pool)
    tracee_note(tracee, "This libuv's threadpool was not recognised, so its work is not shown.");
  return caller.code != NULL;
}

static bool memory_is_open(struct tracee *tracee) {
  size_t count;
  const struct mapping *mapping = proc_mappings(tracee->proc, &count), *end = mapping + count;
  while (mapping < end && !(mapping->executable && mapping->path[0] == '/')) mapping++;
  return mapping < end && proc_read(tracee->proc, mapping->start, &(char){0}, 1);
}

struct cgroup *tracee_cgroup(struct tracee *tracee) {
  if (!tracee->cgroup) tracee->cgroup = cgroup_open(tracee->pid);
  return tracee->cgroup;
}

// It is asked each time that its age has doubled, for as long as it is young.
void tracee_rename(struct tracee *tracee) {
  int64_t age_ns = tracee_now(tracee) - tracee_start_ns(tracee);
  if (tracee->gone || age_ns < 2 * tracee->named_ns || tracee->named_ns > SETTLED_NS) return;
  tracee->named_ns = MAX(age_ns, PREPARE_AFTER_NS);
  char *(*namer)(struct proc *) = tracee->identity.runtime->name_process;
  g_autofree char *name = namer ? namer(tracee->proc) : name_of_process(tracee->proc);
  // What is read of a process as it exits is not its name.
  if (memory_is_open(tracee)) rows_set_name(tracee->rows, name);
}

void tracee_begin_startup(struct tracee *tracee) {
  struct thread *first = tracee_find_thread(tracee, tracee->pid) ? NULL : tracee_thread(tracee, tracee->pid);
  if (first)
    adoption_found(first, &(struct loop_facts){.epoll_fd = -1}, 0, PHASE_STARTUP, tracee_start_ns(tracee));
}

void tracee_suspect_exec(struct tracee *tracee) {
  tracee->check_ns = 0;
}

void tracee_set_exit(struct tracee *tracee, int wait_status) {
  rows_set_exit(tracee->rows, wait_status);
}

bool tracee_is_gone(const struct tracee *tracee) {
  return tracee->gone;
}

pid_t tracee_pid(const struct tracee *tracee) {
  return tracee->pid;
}

int64_t tracee_start_ns(const struct tracee *tracee) {
  return rows_process(tracee->rows)->start_ns;
}

int64_t tracee_seen_ns(const struct tracee *tracee) {
  return tracee->seen_ns;
}

const struct loaded_libuv *tracee_libuv(const struct tracee *tracee) {
  return &tracee->identity.libuv;
}

GHashTable *tracee_threads(const struct tracee *tracee) {
  return tracee->threads;
}

struct thread *tracee_find_thread(const struct tracee *tracee, pid_t tid) {
  return g_hash_table_lookup(tracee->threads, GINT_TO_POINTER(tid));
}

struct thread *tracee_thread(struct tracee *tracee, pid_t tid) {
  struct thread *thread = tracee_find_thread(tracee, tid);
  if (thread) return thread;
  if (g_hash_table_size(tracee->threads) >= TRACEE_MAX_THREADS || !rows_have_room_for_loop(tracee->rows)) {
    tracee_note(tracee, "Some of its loops are not shown: there are more than a recording can hold.");
    return NULL;
  }
  thread = thread_new(tracee, tid);
  g_hash_table_insert(tracee->threads, GINT_TO_POINTER(tid), thread);
  return thread;
}

void tracee_end_thread(struct tracee *tracee, pid_t tid, int64_t ns) {
  struct thread *thread = tracee_find_thread(tracee, tid);
  if (!thread) return;
  g_hash_table_remove(tracee->threads, GINT_TO_POINTER(tid));
  thread_free(thread, ns, false);
}

void tracee_stir(struct tracee *tracee) {
  tracee->rest_until_ns = 0;
}

bool tracee_take_hint(struct tracee *tracee, struct loop_hint *hint) {
  if (!tracee->hints->len) return false;
  *hint = g_array_index(tracee->hints, struct loop_hint, 0);
  g_array_remove_index(tracee->hints, 0);
  return true;
}

void tracee_lose(struct tracee *tracee, int64_t count, int64_t ns) {
  struct stretch *loss = &tracee->loss;
  if (!loss->id || loss->end_ns < tracee->seen_ns - CHECK_PERIOD_NS)
    *loss = (struct stretch){.kind = STRETCH_LOST, .start_ns = MIN(tracee->seen_ns, ns)};
  loss->end_ns = ns;
  loss->count += count;
  rows_count_lost(tracee->rows, count);
  rows_write_stretch(tracee->rows, loss);
  tracee_request_census(tracee, ns + CENSUS_AFTER_LOSS_NS);
}

void tracee_note(struct tracee *tracee, const char *note) {
  rows_note(tracee->rows, note);
}

void tracee_write_stretch(struct tracee *tracee, struct stretch *stretch) {
  rows_write_stretch(tracee->rows, stretch);
}

void tracee_count_cost(struct tracee *tracee, int64_t cost_ns) {
  rows_count_cost(tracee->rows, cost_ns);
}

void tracee_set_source(struct tracee *tracee, enum source source) {
  rows_set_source(tracee->rows, source);
}

void tracee_samples_itself(struct tracee *tracee) {
  tracee->samples_itself = true;
}

void tracee_look(struct tracee *tracee, int64_t ns) {
  census_update(tracee, ns);
}

static void prepare(struct tracee *tracee) {
  tracee->prepared = true;
  perf_warm_up();
  stack_walker_prepare(tracee->walker);
  if (!memory_is_open(tracee)) {
    tracee_note(tracee,
                "Its memory is closed to this user, so stalls have no stacks; CAP_SYS_PTRACE would open it.");
  } else if (!tracee->samples_itself && perf_access() == PERF_REFUSED) {
    g_autofree char *note = g_strconcat(
        "The kernel refuses perf, so a thread has a stack only while it sleeps; ", perf_remedy(), ".", NULL);
    tracee_note(tracee, note);
  }
}

int64_t tracee_advance(struct tracee *tracee, int64_t ns, int64_t reached_ns, bool surely) {
  if (!surely && ns < tracee->rest_until_ns) return tracee->rest_until_ns;
  int64_t due_ns = reached_ns < ns ? ns : census_due_ns(&tracee->census);
  reached_ns = MAX(reached_ns, tracee->seen_ns);
  // An exec leaves no event in a ring, and would look like a span that never ends.
  if (ns >= tracee->check_ns || tracee->following) {
    tracee->gone = !memory_is_open(tracee) && !proc_refresh(tracee->proc);
    tracee->check_ns = ns + CHECK_PERIOD_NS;
  }
  if (tracee->gone) return NEVER;
  adoption_follow_shared_loops(tracee);
  bool has_loop = false, busy = false;
  tracee->following = false;
  TRACEE_EACH_THREAD(tracee, thread) {
    int64_t wanted_ns = thread_update(thread, reached_ns);
    due_ns = MIN(due_ns, wanted_ns);
    tracee->following |= sampler_is_following(thread->sampler);
    has_loop |= thread->fold.observed;
    busy |= thread->fold.observed && !thread->fold.waiting;
  }
  tracee->seen_ns = reached_ns;
  pool_update(tracee, ns, reached_ns);
  if (has_loop) backlog_update(tracee->backlog, tracee, ns);
  if (has_loop && !tracee->prepared && ns >= tracee_start_ns(tracee) + PREPARE_AFTER_NS) prepare(tracee);
  if (has_loop && tracee->prepared) checkup_update(tracee, ns);
  bool rests = has_loop && !busy && !tracee->following && !tracee->pool.fold.queued.length;
  tracee->rest_until_ns = rests ? due_ns : 0;
  return due_ns;
}

void tracee_publish(struct tracee *tracee) {
  TRACEE_EACH_THREAD(tracee, thread) thread_publish(thread);
  pool_publish(tracee);
  if (rows_process(tracee->rows)->id) tracee_rename(tracee);
  for (char *note; (note = stack_walker_take_note(tracee->walker)); g_free(note)) tracee_note(tracee, note);
}
