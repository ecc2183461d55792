#include "collector/source/ebpf_source.h"

#include <fcntl.h>
#include <unistd.h>

#include "collector/source/budget.h"
#include "collector/source/site_plans.h"
#include "trace/each.h"

#define DEFAULT_BUDGET 0.02

struct held_event {
  struct kernel_sender sender;
  union {
    struct event head;
    struct event_queued largest;
  };
};

struct ebpf {
  uv_loop_t *loop;
  const struct clock *clock;
  double share;
  GHashTable *feeds;  // by pid
  struct tracer *tracer;
  struct tracer_costs costs;
  // While the recorder has news to apply, the events that follow it are held back.
  bool has_news, told_of_first;
  struct ebpf_news news;
  GQueue held;
  int64_t lost;
  int64_t until_ns;
  size_t attaching, jobs;
};

struct ebpf_feed {
  struct feed feed;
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
  struct ebpf_feed *source;  // NULL once that has closed, or for taking them off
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
  uv_queue_work(job->ebpf->loop, &job->request, run_job, end_job);
  return job;
}

static void take_off(struct ebpf *ebpf, struct uprobes *uprobes) {
  if (uprobes) start_job(&(struct job){.ebpf = ebpf, .uprobes = uprobes});
}

static void open_window(struct ebpf_feed *source, struct uprobes *uprobes) {
  struct tracee *tracee = source->tracee;
  const struct clock *clock = source->ebpf->clock;
  source->uprobes = uprobes;
  budget_open(&source->budget, clock_now(clock));
  if (!tracee_libuv(tracee)->code->has_pool) return;
  tracee_trace_work(tracee, true, clock_now(clock));
  tracee_survey_pool(tracee);
}

static void end_job(uv_work_t *request, int status) {
  (void)status;
  g_autofree struct job *job = (struct job *)request;
  struct ebpf_feed *source = job->source;
  job->ebpf->attaching -= job->count > 0;
  job->ebpf->jobs--;
  if (source) source->attaching = NULL;
  if (!source) {
    take_off(job->ebpf, job->uprobes);
  } else if (job->uprobes) {
    open_window(source, job->uprobes);
  } else {
    source->refused = true;
    g_autofree char *note = g_strdup_printf(
        "The kernel refused uprobes (%s), so there are no phases, and work is seen only while the pool is "
        "jammed; some kernels want CAP_SYS_ADMIN for them.",
        g_strerror(job->cause));
    tracee_note(source->tracee, note);
  }
}

static void put_on(struct ebpf_feed *source) {
  const struct libuv *libuv = tracee_libuv(source->tracee)->code;
  if (source->refused || source->attaching || !libuv || !libuv->site_count || source->budget.share <= 0)
    return;
  struct job job = {.ebpf = source->ebpf,
                    .source = source,
                    .pid = tracee_pid(source->tracee),
                    .file = fcntl(image_fd(libuv->image), F_DUPFD_CLOEXEC, 0)};
  job.count = plan_uprobes(libuv, job.places);
  source->ebpf->attaching++;
  source->attaching = start_job(&job);
}

static void close_window(struct ebpf_feed *source, int64_t ns) {
  take_off(source->ebpf, g_steal_pointer(&source->uprobes));
  EACH_VALUE(struct thread, thread, tracee_threads(source->tracee)) thread_set_phased(thread, false, ns);
  tracee_trace_work(source->tracee, false, ns);
}

static void note_sampling(struct ebpf_feed *source, int64_t ns, bool last) {
  struct stretch *stretch = &source->sampled;
  bool sampling = source->budget.sampling;
  if (!stretch->id && sampling) *stretch = (struct stretch){.kind = STRETCH_SAMPLED, .start_ns = ns};
  if ((!stretch->id && !sampling) ||
      (stretch->id && sampling && !last && ns - stretch->end_ns < 50 * NS_PER_MS))
    return;
  stretch->end_ns = sampling ? ns : MAX(source->budget.opened_ns, stretch->start_ns);
  tracee_write_stretch(source->tracee, stretch);
  if (!sampling) *stretch = (struct stretch){0};
}

static int64_t settle(struct feed *feed, int64_t ns) {
  struct ebpf_feed *source = (struct ebpf_feed *)feed;
  for (struct loop_hint hint; tracee_take_hint(source->tracee, &hint);)
    tracer_hint(source->ebpf->tracer, hint.tid,
                &(struct kernel_hint){hint.loop.address, hint.stack_pointer, hint.loop.epoll_fd, false});
  const struct tracer_costs *costs = &source->ebpf->costs;
  struct kernel_process hits = source->uprobes || source->ebpf->jobs
                                   ? tracer_hits(source->ebpf->tracer, tracee_pid(source->tracee))
                                   : source->hits;
  if (hits.emulated_hits < source->hits.emulated_hits || hits.stepped_hits < source->hits.stepped_hits)
    hits = source->hits;  // it is exiting
  double uprobes_ns = (double)(hits.emulated_hits - source->hits.emulated_hits) * costs->emulated_ns +
                      (double)(hits.stepped_hits - source->hits.stepped_hits) * costs->stepped_ns;
  double tracepoints_ns = (double)source->waits * costs->wait_ns;
  source->hits = hits;
  source->waits = 0;
  tracee_count_cost(source->tracee, (int64_t)(uprobes_ns + tracepoints_ns));
  if (source->uprobes) {
    if (!budget_spend(&source->budget, uprobes_ns, tracepoints_ns, ns)) close_window(source, ns);
  } else if (!source->attaching && budget_allows(&source->budget, tracepoints_ns, ns)) {
    put_on(source);
  }
  note_sampling(source, ns, false);
  return INT64_MAX;
}

static int64_t close_source(struct feed *feed, int64_t ns, bool exited) {
  (void)exited;
  g_autofree struct ebpf_feed *source = (struct ebpf_feed *)feed;
  g_hash_table_remove(source->ebpf->feeds, GINT_TO_POINTER(tracee_pid(source->tracee)));
  note_sampling(source, ns, true);
  if (source->attaching) source->attaching->source = NULL;
  take_off(source->ebpf, source->uprobes);
  return ns;
}

struct feed *ebpf_source_start(struct ebpf *ebpf, struct tracee *tracee) {
  static const struct feed_methods methods = {.settle = settle, .close = close_source};
  struct ebpf_feed *source = g_new(struct ebpf_feed, 1);
  *source = (struct ebpf_feed){.feed = {&methods},
                               .ebpf = ebpf,
                               .tracee = tracee,
                               .budget = budget_new(ebpf->share, tracee_start_ns(tracee))};
  g_hash_table_insert(ebpf->feeds, GINT_TO_POINTER(tracee_pid(tracee)), source);
  return &source->feed;
}

// What came while only some of the uprobes were on is passed over.
static bool in_window(const struct ebpf_feed *source, int64_t ns) {
  return source->uprobes && ns >= source->budget.opened_ns;
}

static void take_loop_event(struct ebpf_feed *source, pid_t tid, const struct event *event, int64_t ns) {
  bool from_uprobe = event->kind <= EVENT_CLOSING || event->kind == EVENT_LEAVE;
  struct thread *thread = from_uprobe && !in_window(source, ns) ? NULL : tracee_thread(source->tracee, tid);
  if (!thread) return;
  source->waits += event->kind == EVENT_WAIT;
  // A wait that began before the uprobes came on ends in poll all the same.
  if (event->kind == EVENT_WAKE && in_window(source, ns) && tracee_libuv(source->tracee)->code->has_phases)
    thread_set_phased(thread, true, ns);
  thread_event(thread, event, ns);
}

static void take_event(struct ebpf_feed *source, struct kernel_sender sender, const struct event *event,
                       int64_t ns) {
  struct tracee *tracee = source->tracee;
  tracee_stir(tracee);
  if (event->kind >= EVENT_QUEUED) {
    if (tracee_traces_work(tracee) && in_window(source, ns))
      tracee_work_event(tracee, (pid_t)sender.tid, event, ns);
  } else if (event->kind == EVENT_EXIT) {
    tracee_end_thread(tracee, (pid_t)sender.tid, ns);
  } else if (event->kind != EVENT_EXEC) {
    take_loop_event(source, (pid_t)sender.tid, event, ns);
  }
}

static int64_t time_of(const struct ebpf *ebpf, const struct event *event) {
  return MAX(clock_from_host(ebpf->clock, event->time), 0);
}

// False if the event must come again, once the recorder has had its news.
static bool deliver(struct ebpf *ebpf, struct kernel_sender sender, const struct event *event) {
  pid_t pid = (pid_t)sender.pid;
  int64_t ns = time_of(ebpf, event);
  struct ebpf_feed *source = g_hash_table_lookup(ebpf->feeds, GINT_TO_POINTER(pid));
  bool stranger = !source && event->kind == EVENT_ADOPT && pid != getpid();
  bool exits = event->kind == EVENT_EXIT && event->flags & EVENT_LAST_THREAD;
  bool first = ebpf->told_of_first = stranger && !ebpf->told_of_first;
  if (stranger && !first) tracer_hint(ebpf->tracer, (pid_t)sender.tid, &(struct kernel_hint){.mute = true});
  if (source) take_event(source, sender, event, ns);
  ebpf->has_news = first || exits || event->kind == EVENT_EXEC;
  if (ebpf->has_news)
    ebpf->news = (struct ebpf_news){first   ? EBPF_FIRST_WAIT
                                    : exits ? EBPF_EXIT
                                            : EBPF_EXEC,
                                    pid, ns, (int)event->value, source != NULL};
  return !first;
}

static bool consume(void *context, struct kernel_sender sender, const struct event *event) {
  struct ebpf *ebpf = context;
  if (ebpf->has_news || !deliver(ebpf, sender, event)) {
    struct held_event *held = g_new0(struct held_event, 1);
    held->sender = sender;
    memcpy(&held->largest, event, MIN(event->words * sizeof(u64), sizeof held->largest));
    g_queue_push_tail(&ebpf->held, held);
  }
  // Under load the ring never empties.
  return !ebpf->has_news && time_of(ebpf, event) <= ebpf->until_ns;
}

// Whose events were dropped is not known, so every loop is taken up afresh.
static void recover_from_loss(struct ebpf *ebpf, int64_t ns) {
  EACH_VALUE(struct ebpf_feed, source, ebpf->feeds) {
    struct tracee *tracee = source->tracee;
    EACH_VALUE(struct thread, thread, tracee_threads(tracee)) thread_gap(thread);
    bool traced = tracee_traces_work(tracee);
    tracee_trace_work(tracee, false, ns);
    tracee_trace_work(tracee, traced, ns);
    tracee_lose(tracee, ebpf->lost, ns);
    ebpf->lost = 0;
  }
}

bool ebpf_drain(struct ebpf *ebpf, int64_t ns, struct ebpf_news *news) {
  ebpf->until_ns = ns;
  ebpf->has_news = false;
  for (struct held_event *held; !ebpf->has_news && (held = g_queue_peek_head(&ebpf->held));)
    if (deliver(ebpf, held->sender, &held->head)) g_free(g_queue_pop_head(&ebpf->held));
  if (!ebpf->has_news && !ebpf->lost) ebpf->lost = (int64_t)tracer_drain(ebpf->tracer);
  if (!ebpf->has_news && ebpf->lost) recover_from_loss(ebpf, ns);
  *news = ebpf->news;
  if (ebpf->has_news || !ebpf->lost) return ebpf->has_news;
  *news = (struct ebpf_news){.kind = EBPF_LOSS, .value = ebpf->lost};
  ebpf->lost = 0;
  return true;
}

// Our own code, wherever it was loaded from.
static struct tracer_self find_self(struct proc *self) {
  uint64_t address = (uint64_t)find_self, bias, offset;
  struct image *image = self ? proc_image_at(self, address, &bias) : NULL;
  if (!image || !image_file_offset(image, address - bias, &offset)) return (struct tracer_self){-1, 0};
  return (struct tracer_self){image_fd(image), address - offset};
}

struct ebpf *ebpf_open(uv_loop_t *loop, const struct clock *clock, double budget, GError **error) {
  g_autofree struct ebpf *ebpf = g_new(struct ebpf, 1);
  *ebpf = (struct ebpf){.loop = loop, .clock = clock, .share = budget != 0 ? budget : DEFAULT_BUDGET};
  g_autoptr(proc_t) self = proc_open(getpid(), NULL);
  const char *problem = NULL;
  ebpf->tracer = tracer_open(find_self(self), consume, ebpf, &problem);
  if (!ebpf->tracer) {
    (void)fail(error, "%s", problem);
    return NULL;
  }
  ebpf->costs = tracer_costs(ebpf->tracer);
  ebpf->feeds = g_hash_table_new(NULL, NULL);
  return g_steal_pointer(&ebpf);
}

void ebpf_close(struct ebpf *ebpf) {
  if (!ebpf) return;
  while (ebpf->jobs) uv_run(ebpf->loop, UV_RUN_ONCE);
  tracer_close(ebpf->tracer);
  g_hash_table_unref(ebpf->feeds);
  g_queue_clear_full(&ebpf->held, g_free);
  g_free(ebpf);
}

void ebpf_follow(struct ebpf *ebpf, pid_t pid) {
  tracer_follow(ebpf->tracer, pid);
}

bool ebpf_is_attaching(const struct ebpf *ebpf) {
  return ebpf && ebpf->attaching;
}
