#include "collector/source/ebpf_source.h"

#include <fcntl.h>
#include <unistd.h>

#include "collector/source/budget.h"
#include "collector/source/site_plans.h"
#include "collector/tracee/census.h"

#define DEFAULT_BUDGET 0.02

struct ebpf {
  struct session *session;
  struct tracer *tracer;
  struct tracer_costs costs;
  struct tracee *(*adopt)(struct session *, pid_t);
  int64_t until_ns;
  size_t attaching, jobs;
};

struct feed {
  struct ebpf *ebpf;
  struct tracee *tracee;
  struct budget budget;
  struct job *attaching;
  struct uprobes *uprobes;
  bool refused;
  int64_t waits;
  struct kernel_process hits;
  struct stretch sampled;
};

// Putting uprobes on or taking them off, which is done in the threadpool.
struct job {
  uv_work_t request;
  struct ebpf *ebpf;
  struct feed *source;  // NULL once that has closed, or for taking them off
  struct uprobes *uprobes;
  pid_t pid;
  int file, cause;
  size_t count;
  struct uprobe_place places[LIBUV_MAX_SITES];
};

static void run_job(uv_work_t *request) {
  struct job *job = (struct job *)request;
  if (job->uprobes) {
    g_clear_pointer(&job->uprobes, uprobes_detach);
    return;
  }
  job->uprobes = uprobes_attach(job->ebpf->tracer, job->pid, job->file, job->places, job->count);
  job->cause = errno;
  close(job->file);
}

static void end_job(uv_work_t *request, int status);

static struct job *start_job(const struct job *wanted) {
  struct job *job = g_memdup2(wanted, sizeof *job);
  job->ebpf->jobs++;
  uv_queue_work(&job->ebpf->session->loop, &job->request, run_job, end_job);
  return job;
}

static void take_off(struct ebpf *ebpf, struct uprobes *uprobes) {
  if (uprobes) start_job(&(struct job){.ebpf = ebpf, .uprobes = uprobes});
}

static void open_window(struct feed *source, struct uprobes *uprobes) {
  struct tracee *tracee = source->tracee;
  struct clock *clock = &tracee->program.context->clock;
  source->uprobes = uprobes;
  budget_open(&source->budget, clock_now(clock));
  if (!tracee->program.libuv->has_pool) return;
  pool_fold_set_traced(&tracee->pool, true, clock_now(clock));
  census_pool(tracee, tracee->pool.used);
}

static void end_job(uv_work_t *request, int status) {
  (void)status;
  g_autofree struct job *job = (struct job *)request;
  struct feed *source = job->source;
  job->ebpf->attaching -= job->count > 0;
  job->ebpf->jobs--;
  if (source) source->attaching = NULL;
  if (!source || source->tracee->over) {
    take_off(job->ebpf, job->uprobes);
  } else if (job->uprobes) {
    open_window(source, job->uprobes);
  } else {
    source->refused = true;
    g_autofree char *note = g_strdup_printf(
        "The kernel refused uprobes (%s), so there are no phases, and work is seen only while the pool is "
        "jammed; some kernels want CAP_SYS_ADMIN for them.",
        g_strerror(job->cause));
    program_note(&source->tracee->program, note);
  }
}

static void put_on(struct feed *source) {
  const struct program *program = &source->tracee->program;
  if (source->refused || source->attaching || !program->libuv || !program->libuv->site_count ||
      source->budget.share <= 0)
    return;
  struct job job = {.ebpf = source->ebpf,
                    .source = source,
                    .pid = program->row.pid,
                    .file = fcntl(image_fd(program->libuv->image), F_DUPFD_CLOEXEC, 0)};
  job.count = plan_uprobes(program->libuv, job.places);
  source->ebpf->attaching++;
  source->attaching = start_job(&job);
}

static void close_window(struct feed *source, int64_t ns) {
  take_off(source->ebpf, g_steal_pointer(&source->uprobes));
  TRACEE_EACH_THREAD(source->tracee, thread) loop_fold_lose_phases(&thread->fold, ns);
  pool_fold_set_traced(&source->tracee->pool, false, ns);
}

static void note_sampling(struct feed *source, int64_t ns, bool last) {
  struct stretch *stretch = &source->sampled;
  struct program *program = &source->tracee->program;
  bool sampling = source->budget.sampling;
  if (!stretch->id && sampling)
    *stretch = (struct stretch){.kind = STRETCH_SAMPLED, .process = program_id(program), .start_ns = ns};
  if (!stretch->process || (stretch->id && sampling && !last && ns - stretch->end_ns < 50 * NS_PER_MS))
    return;
  stretch->end_ns = sampling ? ns : MAX(source->budget.opened_ns, stretch->start_ns);
  trace_write_stretch(program->context->writer, stretch);
  if (!sampling) *stretch = (struct stretch){0};
}

static void settle(void *context, int64_t ns) {
  struct feed *source = context;
  const struct tracer_costs *costs = &source->ebpf->costs;
  struct kernel_process hits = source->uprobes || source->ebpf->jobs
                                   ? tracer_hits(source->ebpf->tracer, source->tracee->program.row.pid)
                                   : source->hits;
  if (hits.emulated_hits < source->hits.emulated_hits || hits.stepped_hits < source->hits.stepped_hits)
    hits = source->hits;  // it is exiting
  double uprobes_ns = (double)(hits.emulated_hits - source->hits.emulated_hits) * costs->emulated_ns +
                      (double)(hits.stepped_hits - source->hits.stepped_hits) * costs->stepped_ns;
  double tracepoints_ns = (double)source->waits * costs->wait_ns;
  source->hits = hits;
  source->waits = 0;
  source->tracee->program.context->recording.target_cost_ns += (int64_t)(uprobes_ns + tracepoints_ns);
  if (source->uprobes) {
    if (!budget_spend(&source->budget, uprobes_ns, tracepoints_ns, ns)) close_window(source, ns);
  } else if (!source->attaching && budget_allows(&source->budget, tracepoints_ns, ns)) {
    put_on(source);
  }
  note_sampling(source, ns, false);
}

static void hint(void *context, struct thread *thread, uint64_t adopted, uint64_t stack_pointer) {
  const struct feed *source = context;
  (void)adopted;
  tracer_hint(source->ebpf->tracer, thread->tid,
              &(struct kernel_hint){thread->facts.address, stack_pointer, thread->facts.epoll_fd, false});
}

static int64_t close_source(void *context, int64_t ns) {
  g_autofree struct feed *source = context;
  note_sampling(source, ns, true);
  if (source->attaching) source->attaching->source = NULL;
  take_off(source->ebpf, source->uprobes);
  return ns;
}

static const struct source_methods methods = {.hint = hint, .settle = settle, .close = close_source};

void ebpf_source_start(struct ebpf *ebpf, struct tracee *tracee) {
  double share = ebpf->session->options->budget;
  struct feed *source = g_new(struct feed, 1);
  *source =
      (struct feed){.ebpf = ebpf,
                    .tracee = tracee,
                    .budget = budget_new(share != 0 ? share : DEFAULT_BUDGET, tracee->program.row.start_ns)};
  tracee_set_source(tracee, &methods, source);
}

// What came while only some of the uprobes were on is passed over.
static bool in_window(const struct feed *source, int64_t ns) {
  return source->uprobes && ns >= source->budget.opened_ns;
}

static void take_loop_event(struct feed *source, pid_t tid, const struct event *event, int64_t ns) {
  bool from_uprobe = event->kind <= EVENT_CLOSING || event->kind == EVENT_LEAVE;
  struct thread *thread = from_uprobe && !in_window(source, ns) ? NULL : tracee_thread(source->tracee, tid);
  if (!thread) return;
  source->waits += event->kind == EVENT_WAIT;
  // A wait that began before the uprobes came on ends in poll all the same.
  if (event->kind == EVENT_WAKE && in_window(source, ns) && thread->fold.is_libuv &&
      source->tracee->program.libuv->has_phases)
    thread->fold.phased = true;
  thread_event(thread, event, ns);
}

static void take_event(struct feed *source, struct kernel_sender sender, const struct event *event,
                       int64_t ns) {
  struct tracee *tracee = source->tracee;
  tracee->rest_until_ns = 0;
  if (event->kind >= EVENT_QUEUED) {
    if (tracee->pool.traced && in_window(source, ns))
      pool_fold_event(&tracee->pool, (int32_t)sender.tid, event, ns);
  } else if (event->kind == EVENT_EXEC) {
    session_remove(source->ebpf->session, tracee, ns);
  } else if (event->kind == EVENT_EXIT) {
    tracee_end_thread(tracee, (pid_t)sender.tid, ns);
    if (event->flags & EVENT_LAST_THREAD) session_remove(source->ebpf->session, tracee, ns);
  } else {
    take_loop_event(source, (pid_t)sender.tid, event, ns);
  }
}

static bool consume(void *context, struct kernel_sender sender, const struct event *event) {
  struct ebpf *ebpf = context;
  struct session *session = ebpf->session;
  pid_t pid = (pid_t)sender.pid;
  int64_t ns = MAX(clock_from_host(&session->context.clock, event->time), 0);
  if (event->kind == EVENT_EXIT && event->flags & EVENT_LAST_THREAD)
    session_note_exit(session, pid, (int)event->value);
  struct tracee *tracee = session_find(session, pid);
  if (!tracee && event->kind == EVENT_ADOPT && pid != getpid()) tracee = ebpf->adopt(session, pid);
  if (tracee && tracee->methods == &methods) {
    take_event(tracee->source, sender, event, ns);
  } else if (tracee && event->kind == EVENT_ADOPT) {
    tracer_hint(ebpf->tracer, (pid_t)sender.tid, &(struct kernel_hint){.mute = true});
  } else if (tracee && event->kind == EVENT_EXEC) {
    tracee->check_ns = 0;
  }
  // Under load the ring never empties.
  return ns <= ebpf->until_ns;
}

// Whose events were dropped is not known, so every loop is taken up afresh.
static void recover_from_loss(struct ebpf *ebpf, int64_t count, int64_t ns) {
  EACH_VALUE(struct tracee, tracee, ebpf->session->tracees) {
    if (tracee->methods != &methods) continue;
    TRACEE_EACH_THREAD(tracee, thread) thread_gap(thread);
    bool traced = tracee->pool.traced;
    pool_fold_set_traced(&tracee->pool, false, ns);
    pool_fold_set_traced(&tracee->pool, traced, ns);
    tracee_lose(tracee, count, ns);
    count = 0;
  }
  ebpf->session->context.recording.lost_events += count;
}

void ebpf_drain(struct ebpf *ebpf, int64_t ns) {
  ebpf->until_ns = ns;
  uint64_t lost = tracer_drain(ebpf->tracer);
  if (lost) recover_from_loss(ebpf, (int64_t)lost, ns);
}

// Our own code, wherever it was loaded from.
static struct tracer_self find_self(struct proc *self) {
  uint64_t address = (uint64_t)find_self, bias, offset;
  struct image *image = self ? proc_image_at(self, address, &bias) : NULL;
  if (!image || !image_file_offset(image, address - bias, &offset)) return (struct tracer_self){-1, 0};
  return (struct tracer_self){image_fd(image), address - offset};
}

bool ebpf_open(struct session *session, struct tracee *(*adopt)(struct session *, pid_t), GError **error) {
  if (session->ebpf) return true;
  g_autofree struct ebpf *ebpf = g_new(struct ebpf, 1);
  *ebpf = (struct ebpf){.session = session, .adopt = adopt};
  g_autoptr(proc_t) self = proc_open(getpid(), NULL);
  const char *problem = NULL;
  ebpf->tracer = tracer_open(find_self(self), consume, ebpf, &problem);
  if (!ebpf->tracer) return fail(error, "%s", problem);
  ebpf->costs = tracer_costs(ebpf->tracer);
  session->ebpf = g_steal_pointer(&ebpf);
  return true;
}

void ebpf_close(struct ebpf *ebpf) {
  if (!ebpf) return;
  while (ebpf->jobs) uv_run(&ebpf->session->loop, UV_RUN_ONCE);
  tracer_close(ebpf->tracer);
  g_free(ebpf);
}

void ebpf_follow(struct ebpf *ebpf, pid_t pid) {
  tracer_follow(ebpf->tracer, pid);
}

bool ebpf_is_attaching(const struct ebpf *ebpf) {
  return ebpf && ebpf->attaching;
}
