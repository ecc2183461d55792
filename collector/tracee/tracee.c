#include "collector/tracee/tracee.h"

#include <sys/wait.h>

#include "collector/tracee/backlog.h"
#include "collector/tracee/census.h"

// Symbols are read once a process has shown that it lasts, so that they are ready for its first stall.
#define PREPARE_AFTER_NS (100 * NS_PER_MS)
#define CENSUS_AFTER_LOSS_NS (50 * NS_PER_MS)
#define SURVEY_PERIOD_NS (50 * NS_PER_MS)
#define WORKER_SURVEY_PERIOD_NS (500 * NS_PER_MS)
#define CHECK_PERIOD_NS NS_PER_S
#define NEVER INT64_MAX

// Only a loop's own thread may submit to it, even before it first runs.
static int64_t find_loop_id(void *owner, uint64_t loop, int32_t submitter) {
  struct tracee *tracee = owner;
  struct thread *own = submitter ? tracee_thread(tracee, submitter) : NULL;
  if (own) return thread_loop_id(own);
  TRACEE_EACH_THREAD(tracee, thread) if (loop && thread->facts.address == loop) return thread_loop_id(thread);
  return 0;
}

static void on_start(void *tracee, const struct pool_request *request, int64_t ns) {
  pool_watch_started(&((struct tracee *)tracee)->pool_watch, request, ns);
}

static void on_finish(void *tracee, const struct pool_request *request, int64_t ns) {
  pool_watch_finished(&((struct tracee *)tracee)->pool_watch, request, ns);
}

struct tracee *tracee_open(struct context *context, pid_t pid, enum source source, GError **error) {
  static const struct source_methods none;
  struct tracee *tracee = g_new0(struct tracee, 1);
  if (!program_open(&tracee->program, context, pid, source, error)) {
    g_free(tracee);
    return NULL;
  }
  tracee->threads = g_hash_table_new(NULL, NULL);
  tracee->pool = (struct pool_fold){
      .owner = tracee, .loop_id = find_loop_id, .on_start = on_start, .on_finish = on_finish};
  pool_fold_init(&tracee->pool, &tracee->program);
  tracee->pool_watch.pool = &tracee->pool;
  tracee->backlog = backlog_new();
  tracee->census_ns = tracee->guess_ns = NEVER;
  tracee->prepare_ns = tracee->program.row.start_ns + PREPARE_AFTER_NS;
  tracee_set_source(tracee, &none, NULL);
  return tracee;
}

void tracee_set_source(struct tracee *tracee, const struct source_methods *methods, void *source) {
  tracee->methods = methods;
  tracee->source = source;
  tracee->hinter = (struct hinter){methods->hint, source};
}

void tracee_close(struct tracee *tracee, int64_t ns, bool ongoing) {
  if (tracee->methods->close) ns = tracee->methods->close(tracee->source, ns);
  pool_watch_publish(&tracee->pool_watch, ongoing, true);
  pool_fold_clear(&tracee->pool);
  TRACEE_EACH_THREAD(tracee, thread) {
    if (ongoing) thread_describe_handles(thread);
    thread_free(thread, ongoing ? thread->seen_ns : ns, ongoing);
  }
  g_hash_table_unref(tracee->threads);
  backlog_free(tracee->backlog);
  tracee->program.row.end_ns = ns;
  program_close(&tracee->program);
  g_free(tracee);
}

struct thread *tracee_find_thread(const struct tracee *tracee, pid_t tid) {
  return g_hash_table_lookup(tracee->threads, GINT_TO_POINTER(tid));
}

struct thread *tracee_thread(struct tracee *tracee, pid_t tid) {
  struct thread *thread = tracee_find_thread(tracee, tid);
  if (thread) return thread;
  if (g_hash_table_size(tracee->threads) >= TRACEE_MAX_THREADS ||
      tracee->program.context->loop_count >= MAX_LOOPS) {
    program_note(&tracee->program,
                 "Some of its loops are not shown: there are more than a recording can hold.");
    return NULL;
  }
  thread = thread_new(&tracee->program, &tracee->hinter, &tracee->pool.history, tid);
  thread->watch.samples_itself = tracee->samples_itself;
  g_hash_table_insert(tracee->threads, GINT_TO_POINTER(tid), thread);
  return thread;
}

void tracee_end_thread(struct tracee *tracee, pid_t tid, int64_t ns) {
  struct thread *thread = tracee_find_thread(tracee, tid);
  if (!thread) return;
  g_hash_table_remove(tracee->threads, GINT_TO_POINTER(tid));
  thread_free(thread, ns, false);
}

void tracee_lose(struct tracee *tracee, int64_t count, int64_t ns) {
  struct context *context = tracee->program.context;
  struct stretch *loss = &tracee->loss;
  if (!loss->id || loss->end_ns < tracee->seen_ns - CHECK_PERIOD_NS)
    *loss = (struct stretch){
        .kind = STRETCH_LOST, .process = program_id(&tracee->program), .start_ns = MIN(tracee->seen_ns, ns)};
  loss->end_ns = ns;
  loss->count += count;
  context->recording.lost_events += count;
  trace_write_stretch(context->writer, loss);
  tracee->census_ns = ns + CENSUS_AFTER_LOSS_NS;
  tracee->rest_until_ns = 0;
}

void tracee_set_exit(struct tracee *tracee, int wait_status) {
  struct process *row = &tracee->program.row;
  if (WIFSIGNALED(wait_status)) row->exit_signal = WTERMSIG(wait_status);
  if (WIFEXITED(wait_status)) row->exit_code = WEXITSTATUS(wait_status);
}

static void look_at_pool(struct tracee *tracee, int64_t ns) {
  if (tracee->pool.traced || !tracee->program.libuv || ns < tracee->survey_ns) return;
  bool workers_too = tracee->pool_is_late && ns >= tracee->worker_survey_ns;
  census_pool(tracee, workers_too);
  if (workers_too) tracee->worker_survey_ns = ns + WORKER_SURVEY_PERIOD_NS;
  // A queue that holds something is watched closely, to see whether it moves.
  tracee->survey_ns =
      ns + (tracee->pool.queued.length && !tracee->pool_is_late ? SURVEY_PERIOD_NS / 5 : SURVEY_PERIOD_NS);
}

void tracee_collect(struct tracee *tracee, int64_t ns) {
  if (ns < tracee->rest_until_ns) return;
  if (ns >= tracee->census_ns) {
    tracee->census_ns = NEVER;
    census_take(tracee);
    tracee->guess_ns = clock_now(&tracee->program.context->clock) +
                       MIN(tracee->program.context->recording.threshold_ns, PREPARE_AFTER_NS);
  } else if (ns >= tracee->guess_ns) {
    tracee->guess_ns = NEVER;
    census_guess(tracee);
  }
  TRACEE_EACH_THREAD(tracee, thread) watch_collect(&thread->watch, ns);
  if (tracee->methods->collect) tracee->methods->collect(tracee->source);
}

static void prepare(struct tracee *tracee) {
  tracee->prepare_ns = NEVER;
  sampler_warm_up();
  stack_walker_prepare(tracee->program.walker);
  if (!program_memory_is_open(&tracee->program)) {
    program_note(
        &tracee->program,
        "Its memory is closed to this user, so stalls have no stacks; CAP_SYS_PTRACE would open it.");
  } else if (!tracee->samples_itself && sampler_perf_access() == PERF_REFUSED) {
    program_note(
        &tracee->program,
        "The kernel refuses perf, so a thread has a stack only while it sleeps; CAP_PERFMON would allow it.");
  }
}

// In Go, Tokio and others, threads take turns at one descriptor. Only the last to have waited on it is the
// loop.
static void follow_shared_loops(struct tracee *tracee) {
  if (tracee->program.is_node || g_hash_table_size(tracee->threads) < 2) return;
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
    loop_fold_stop(&relieved->fold, relieved->watch.span.episode.id ? relieved->seen_ns : 0);
    program_note(
        &tracee->program,
        "Several of its threads take turns at one loop, and each is shown only while it has its turn.");
  }
}

int64_t tracee_advance(struct tracee *tracee, int64_t ns, bool surely) {
  int64_t reached = tracee->methods->drain ? tracee->methods->drain(tracee->source, ns) : ns;
  if (!surely && ns < tracee->rest_until_ns) return tracee->rest_until_ns;
  int64_t due = reached < ns ? ns : MIN(tracee->census_ns, tracee->guess_ns);
  bool sampling = false, has_loop = false, busy = false;
  reached = MAX(reached, tracee->seen_ns);
  // An exec leaves no event in a ring, and would look like a span that never ends.
  if (ns >= tracee->check_ns || tracee->sampling) {
    tracee->over |= !program_is_running(&tracee->program);
    tracee->check_ns = ns + CHECK_PERIOD_NS;
  }
  if (tracee->over) return NEVER;
  follow_shared_loops(tracee);
  TRACEE_EACH_THREAD(tracee, thread) {
    int64_t wanted = thread_update(thread, reached);
    due = MIN(due, wanted);
    sampling |= thread->watch.active;
    has_loop |= thread->fold.observed;
    busy |= thread->fold.observed && !thread->fold.waiting;
  }
  tracee->sampling = sampling;
  tracee->seen_ns = reached;
  look_at_pool(tracee, ns);
  tracee->pool_is_late = pool_watch_update(&tracee->pool_watch, reached);
  pool_fold_end_pass(&tracee->pool);
  if (tracee->methods->settle) tracee->methods->settle(tracee->source, reached);
  if (has_loop) backlog_update(tracee->backlog, tracee, ns);
  if (has_loop && ns >= tracee->prepare_ns) prepare(tracee);
  bool rests = has_loop && !busy && !sampling && !tracee->pool.queued.length &&
               tracee->program.row.source != SOURCE_PROC;
  tracee->rest_until_ns = rests ? due : 0;
  return due;
}

void tracee_publish(struct tracee *tracee) {
  TRACEE_EACH_THREAD(tracee, thread) thread_publish(thread);
  pool_fold_flush(&tracee->pool);
  pool_watch_publish(&tracee->pool_watch, true, false);
}
