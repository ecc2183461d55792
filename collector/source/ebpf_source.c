#include "collector/source/ebpf_source.h"

#include <math.h>
#include <unistd.h>

#include "collector/source/hooks.h"
#include "collector/source/marking.h"
#include "collector/source/missed_wakes.h"
#include "collector/source/uprobe_switch.h"
#include "collector/source/watch_source.h"
#include "trace/each.h"

#define DEFAULT_BUDGET 0.02
#define TICK_RATE_WINDOW_NS (250 * NS_PER_MS)

struct held_event {
  struct kernel_sender sender;
  union {
    struct event head;
    struct event_queued largest;
  };
};

struct ebpf {
  const struct tracee_setup *setup;
  GHashTable *feeds;  // by pid
  struct tracer *tracer;
  struct budget budget;
  struct hooks hooks;
  struct uprobe_crew crew;
  GPtrArray *expenses;  // those that are on, in one settling
  // How often the loops turn, for each nanosecond.
  uint64_t ticks;
  int64_t ticks_since_ns;
  double tick_rate;
  // While the recorder has news to apply, the events that follow it are held back.
  bool has_news, told_of_first;
  struct ebpf_news news;
  GQueue held;
  int64_t lost;
  int64_t until_ns;
};

struct ebpf_feed {
  struct feed feed;
  struct ebpf *ebpf;
  struct tracee *tracee;
  bool named, stirred;
  struct uprobe_switch uprobes;
  struct watching *watching;
  struct missed_wakes missed;
  uint64_t waits, watched_ticks;
  int64_t due_ns;
  struct stretch sampled;
};

static bool is_hooked(const struct ebpf *ebpf) {
  return ebpf->hooks.state == HOOKS_ON;
}

// A loop with no counters to watch goes unseen while the hooks are off.
static void lose_unwatched(struct ebpf_feed *source, int64_t ns) {
  struct tracee *tracee = source->tracee;
  bool lost = false;
  EACH_VALUE(struct thread, thread, tracee_threads(tracee)) {
    const struct loop_facts *loop = thread_loop(thread);
    if (loop->address && loop->counts_idle) continue;
    lost |= loop->epoll_fd >= 0;
    thread_gap(thread);
  }
  if (lost) tracee_lose(tracee, 0, ns);
  if (lost && !source->ebpf->hooks.expense.needed)
    tracee_note(
        tracee,
        "It has no counters to watch, so it went unseen while eBPF was over its budget; -p or --budget off "
        "keeps it in sight.");
}

static int64_t drain(struct feed *feed, int64_t ns) {
  struct ebpf_feed *source = (struct ebpf_feed *)feed;
  struct ebpf *ebpf = source->ebpf;
  source->due_ns = watching_look(source->watching, is_hooked(ebpf), ns);
  uint64_t ticks = watching_ticks(source->watching);
  ebpf->ticks += ticks - source->watched_ticks;
  source->watched_ticks = ticks;
  if (!is_hooked(ebpf)) {
    lose_unwatched(source, ns);
  } else if (tracer_hooks_only_waits(ebpf->tracer)) {
    missed_wakes_check(&source->missed, source->tracee, ebpf->setup, ns);
  }
  return ns;
}

static int64_t settle(struct feed *feed, int64_t ns) {
  (void)ns;
  struct ebpf_feed *source = (struct ebpf_feed *)feed;
  for (struct loop_hint hint; tracee_take_hint(source->tracee, &hint);)
    tracer_hint(source->ebpf->tracer, hint.tid,
                &(struct kernel_hint){hint.loop.address, hint.stack_pointer, hint.loop.epoll_fd, false});
  return source->due_ns;
}

static int64_t close_source(struct feed *feed, int64_t ns, bool exited) {
  (void)exited;
  g_autofree struct ebpf_feed *source = (struct ebpf_feed *)feed;
  g_hash_table_remove(source->ebpf->feeds, GINT_TO_POINTER(tracee_pid(source->tracee)));
  marking_update(source->tracee, &source->sampled, false, ns);
  watching_free(source->watching, ns);
  missed_wakes_clear(&source->missed);
  uprobe_switch_clear(&source->uprobes);
  return ns;
}

struct feed *ebpf_source_start(struct ebpf *ebpf, struct tracee *tracee, bool named) {
  static const struct feed_methods methods = {.drain = drain, .settle = settle, .close = close_source};
  struct ebpf_feed *source = g_new(struct ebpf_feed, 1);
  *source = (struct ebpf_feed){.feed = {&methods},
                               .ebpf = ebpf,
                               .tracee = tracee,
                               .named = named,
                               .uprobes = uprobe_switch_new(&ebpf->crew, tracee),
                               .watching = watching_new(tracee, ebpf->setup, is_hooked(ebpf)),
                               .missed = missed_wakes_new(),
                               .sampled.kind = STRETCH_SAMPLED};
  g_hash_table_insert(ebpf->feeds, GINT_TO_POINTER(tracee_pid(tracee)), source);
  return &source->feed;
}

// Returns what the hooks have cost, which is no one process's.
static int64_t charge(struct ebpf *ebpf) {
  struct expense *hooks = &ebpf->hooks.expense;
  g_ptr_array_set_size(ebpf->expenses, 0);
  if (is_hooked(ebpf)) g_ptr_array_add(ebpf->expenses, hooks);
  hooks->needed = false;
  EACH_VALUE(struct ebpf_feed, source, ebpf->feeds) {
    // Its uprobes cost nothing while it sends no events.
    if (source->stirred) uprobe_switch_charge(&source->uprobes);
    source->stirred = false;
    if (source->uprobes.uprobes) g_ptr_array_add(ebpf->expenses, &source->uprobes.expense);
    hooks->needed |=
        (source->named || tracer_hooks_only_waits(ebpf->tracer)) && !watching_can_cover(source->watching);
  }
  return (int64_t)hooks_charge(&ebpf->hooks);
}

int64_t ebpf_settle(struct ebpf *ebpf, int64_t ns) {
  int64_t cost_ns = charge(ebpf);
  budget_settle(&ebpf->budget, (struct expense **)ebpf->expenses->pdata, ebpf->expenses->len, ns);
  if (ns - ebpf->ticks_since_ns >= TICK_RATE_WINDOW_NS) {
    ebpf->tick_rate = (double)ebpf->ticks / (double)(ns - ebpf->ticks_since_ns);
    ebpf->ticks = 0;
    ebpf->ticks_since_ns = ns;
  }
  bool hooked = is_hooked(ebpf) && !ebpf->hooks.expense.cut;
  EACH_VALUE(struct ebpf_feed, source, ebpf->feeds) {
    if (is_hooked(ebpf) && !hooked) watching_take_over(source->watching);
    uprobe_switch_update(&source->uprobes, &ebpf->budget, source->waits + source->watched_ticks, hooked, ns);
    marking_update(source->tracee, &source->sampled,
                   hooked && uprobe_switch_is_saving(&source->uprobes, &ebpf->budget), ns);
  }
  hooks_update(&ebpf->hooks, &ebpf->budget, ebpf->tick_rate, ns);
  return cost_ns;
}

static void take_loop_event(struct ebpf_feed *source, pid_t tid, const struct event *event, int64_t ns) {
  // What came while only some of the uprobes were on is passed over.
  bool probed = uprobe_switch_was_on(&source->uprobes, ns);
  bool from_uprobe = event->kind <= EVENT_CLOSING || event->kind == EVENT_LEAVE;
  if ((from_uprobe && !probed) || !watching_lets_pass(source->watching, tid, event, ns)) return;
  struct thread *thread = tracee_thread(source->tracee, tid);
  if (!thread) return;
  source->waits += event->kind == EVENT_WAIT;
  // A wait that began before the uprobes came on ends in poll all the same.
  if (event->kind == EVENT_WAKE && probed && tracee_libuv(source->tracee)->code->has_phases)
    thread_set_phased(thread, true, ns);
  thread_event(thread, event, ns);
}

static void take_event(struct ebpf_feed *source, struct kernel_sender sender, const struct event *event,
                       int64_t ns) {
  struct tracee *tracee = source->tracee;
  tracee_stir(tracee);
  source->stirred = true;
  if (event->kind >= EVENT_QUEUED) {
    if (tracee_traces_work(tracee) && uprobe_switch_was_on(&source->uprobes, ns))
      tracee_work_event(tracee, (pid_t)sender.tid, event, ns);
  } else if (event->kind == EVENT_EXIT) {
    tracee_end_thread(tracee, (pid_t)sender.tid, ns);
  } else if (event->kind != EVENT_EXEC) {
    take_loop_event(source, (pid_t)sender.tid, event, ns);
  }
}

static int64_t time_of(const struct ebpf *ebpf, const struct event *event) {
  return MAX(clock_from_host(ebpf->setup->clock, event->time), 0);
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

struct ebpf *ebpf_open(uv_loop_t *loop, const struct tracee_setup *setup, double budget, GError **error) {
  g_autofree struct ebpf *ebpf = g_new(struct ebpf, 1);
  *ebpf =
      (struct ebpf){.setup = setup, .budget = budget_new(budget != 0 ? MAX(budget, 0) : DEFAULT_BUDGET, 0)};
  g_autoptr(proc_t) self = proc_open(getpid(), NULL);
  const char *problem = NULL;
  ebpf->tracer = tracer_open(find_self(self), isinf(budget), consume, ebpf, &problem);
  if (!ebpf->tracer) {
    (void)fail(error, "%s", problem);
    return NULL;
  }
  ebpf->hooks = (struct hooks){.tracer = ebpf->tracer, .loop = loop, .calls = tracer_calls(ebpf->tracer)};
  ebpf->crew = (struct uprobe_crew){.tracer = ebpf->tracer, .loop = loop, .clock = setup->clock};
  ebpf->expenses = g_ptr_array_new();
  ebpf->feeds = g_hash_table_new(NULL, NULL);
  return g_steal_pointer(&ebpf);
}

void ebpf_close(struct ebpf *ebpf) {
  if (!ebpf) return;
  while (ebpf->crew.jobs || ebpf->hooks.switching) uv_run(ebpf->crew.loop, UV_RUN_ONCE);
  g_ptr_array_unref(ebpf->expenses);
  tracer_close(ebpf->tracer);
  g_hash_table_unref(ebpf->feeds);
  g_queue_clear_full(&ebpf->held, g_free);
  g_free(ebpf);
}

void ebpf_follow(struct ebpf *ebpf, pid_t pid) {
  tracer_follow(ebpf->tracer, pid);
}

bool ebpf_is_attaching(const struct ebpf *ebpf) {
  return ebpf && ebpf->crew.attaching;
}
