#include "collector/tracee/spells.h"

#include "collector/proc/procfs.h"
#include "collector/proc/sockets.h"
#include "collector/tracee/internal.h"

#define LONGEST_WINDOW_NS (5 * NS_PER_S)
#define LEAST_SAMPLED_NS (100 * NS_PER_MS)
#define MOST_UNSAMPLED 3

int64_t spells_add_sample(struct thread *thread, struct sample *sample) {
  struct spells *spells = &thread->spells;
  if (!spells->samples) spells->samples = g_ptr_array_new_with_free_func(sample_unref);
  g_ptr_array_add(spells->samples, sample_ref(sample));
  spells->sampled_ns += sample->facts.weight_ns;
  return (int64_t)((double)sample->facts.weight_ns * (1 + spells->unsampled));
}

// A thread that waits for a CPU is busy, but cannot be sampled. That time is spread over the samples that
// follow, unless whole kinds of sample are missing.
static void reckon_unsampled(struct thread *thread, const struct load_window *window) {
  struct spells *spells = &thread->spells;
  if (spells->sampled_ns >= LEAST_SAMPLED_NS && sampler_sees_everything(thread->sampler)) {
    double unsampled = (double)window->load.busy_ns / (double)spells->sampled_ns - 1;
    spells->unsampled = (spells->unsampled + CLAMP(unsampled, 0, MOST_UNSAMPLED)) / 2;
  }
  spells->sampled_ns = 0;
}

static void add_window(struct thread *thread, struct inquiry *inquiry) {
  const struct spells *spells = &thread->spells;
  if (!inquiry->open) inquiry_open(inquiry, thread, EPISODE_FAULT, spells->start_ns);
  for (guint index = 0; spells->samples && index < spells->samples->len; index++)
    evidence_add_sample(&inquiry->evidence, spells->samples->pdata[index]);
}

// False if the spell is no fault as it stands.
static bool write_busy(struct thread *thread, bool ongoing) {
  struct spells *spells = &thread->spells;
  struct inquiry *inquiry = &spells->busy;
  struct setting setting = monitor_setting(thread);
  bool is_worker = !setting.on_main_thread && thread->tracee->identity.runtime->has_workers;
  g_auto(scoped_verdict) verdict = {0};
  if (!load_spell_judge(&spells->load, &inquiry->evidence, &setting, is_worker, &verdict)) {
    if (!inquiry->row.episode.id) return false;
    // What was shown stands, and ends here.
    verdict = load_spell_last_verdict(&spells->load, &inquiry->evidence, &setting);
    ongoing = false;
  }
  inquiry->row.episode.phase = verdict.phase;
  inquiry_write(inquiry, thread, &verdict, inquiry->row.episode.start_ns + spells->load.length_ns, ongoing);
  return ongoing;
}

static void forget_busy(struct spells *spells) {
  inquiry_close(&spells->busy);
  spells->load = (struct load_spell){0};
}

static void end_busy(struct thread *thread, bool ongoing) {
  if (thread->spells.busy.open) write_busy(thread, ongoing);
  forget_busy(&thread->spells);
}

// The kernel counts what read and write move, but not recv and send. So a loop that finds a descriptor ready
// at each turn has moved nothing only if it keeps reading no bytes, or has a socket that its peer has closed.
static bool has_moved_data(struct thread *thread, const struct load_window *window, bool ready) {
  struct spells *spells = &thread->spells;
  char text[256];
  if (procfs_read(text, sizeof text, "%d/task/%d/io", thread->tracee->pid, thread->tid) <= 0) return true;
  int64_t before = spells->moved_bytes, calls_before = spells->reads;
  spells->moved_bytes = 1 + procfs_last_number(text, "rchar") + procfs_last_number(text, "wchar");
  spells->reads = procfs_last_number(text, "syscr");
  // A timer or a signal wakes a loop through a few bytes.
  if (!before || spells->moved_bytes - before > window->load.turns / 10) return true;
  return ready && 2 * (spells->reads - calls_before) < window->load.turns &&
         !sockets_watch_closed_peer(thread->tracee->pid, thread->facts.epoll_fd);
}

static void judge_load(struct thread *thread, struct load_window *window) {
  struct spells *spells = &thread->spells;
  if (!load_window_is_busy(window)) {
    end_busy(thread, false);
    spells->moved_bytes = 0;
    return;
  }
  bool ready = 2 * window->load.wakes_with_io > window->load.wakes;
  window->moved_data = !load_window_races(window) || has_moved_data(thread, window, ready);
  window->read_an_end = ready && !window->moved_data;
  add_window(thread, &spells->busy);
  load_spell_add(&spells->load, window);
  const struct episode *shown = &spells->busy.row.episode;
  if (shown->id && !load_spell_is_due(&spells->load, shown->duration_ns)) return;
  if (!write_busy(thread, true) && (shown->id || load_spell_is_stale(&spells->load))) forget_busy(spells);
}

static void write_backlog(struct thread *thread, bool ongoing) {
  struct spells *spells = &thread->spells;
  struct episode *episode = &spells->backlog.row.episode;
  struct setting setting = monitor_setting(thread);
  g_auto(scoped_verdict) verdict = {0};
  if (!accept_spell_judge(&spells->accepting, &spells->backlog.evidence, &setting, &verdict)) return;
  episode->phase = verdict.phase;
  inquiry_write(&spells->backlog, thread, &verdict, episode->start_ns + spells->accepting.length_ns, ongoing);
}

static void end_backlog(struct thread *thread, bool ongoing) {
  write_backlog(thread, ongoing);
  inquiry_close(&thread->spells.backlog);
  thread->spells.accepting = (struct accept_spell){0};
}

// Before 1.45 libuv accepts all that wait, so none waits for more than a tick.
static void judge_backlog(struct thread *thread, const struct load_window *window) {
  struct spells *spells = &thread->spells;
  if (thread->fold.counts_iterations && accept_spell_add(&spells->accepting, window, spells->fewest_waiting,
                                                         spells->most_waiting, thread->fold.stall_ns)) {
    add_window(thread, &spells->backlog);
    write_backlog(thread, true);
  } else {
    end_backlog(thread, false);
  }
}

static struct loop_load load_since(const struct loop_load *now, const struct loop_load *before) {
  return (struct loop_load){.busy_ns = now->busy_ns - before->busy_ns,
                            .poll_ns = now->poll_ns - before->poll_ns,
                            .turns = now->turns - before->turns,
                            .wakes = now->wakes - before->wakes,
                            .wakes_with_io = now->wakes_with_io - before->wakes_with_io,
                            .wakes_with_several = now->wakes_with_several - before->wakes_with_several};
}

void spells_update(struct thread *thread, const struct loop_load *load, int64_t ns) {
  struct spells *spells = &thread->spells;
  const struct monitor *monitor = &thread->monitor;
  struct load_window window = {.length_ns = ns - spells->start_ns};
  spells->fewest_waiting = MIN(spells->fewest_waiting, thread->fold.backlog);
  spells->most_waiting = MAX(spells->most_waiting, thread->fold.backlog);
  // A window ends between spans, so that a stall falls into it whole.
  bool in_stall = monitor->span.open && ns - monitor->span.row.episode.start_ns >= thread->fold.stall_ns;
  if (spells->start_ns && window.length_ns < (in_stall ? LONGEST_WINDOW_NS : LOAD_WINDOW_NS)) return;
  window.load = load_since(load, &spells->before);
  window.stalled_ns = in_stall ? window.length_ns : monitor->stalled_ns - spells->stalled_ns;
  if (spells->start_ns) {
    judge_load(thread, &window);
    judge_backlog(thread, &window);
    reckon_unsampled(thread, &window);
  }
  spells->fewest_waiting = spells->most_waiting = thread->fold.backlog;
  spells->start_ns = ns;
  spells->before = *load;
  spells->stalled_ns = monitor->stalled_ns;
  g_clear_pointer(&spells->samples, g_ptr_array_unref);
}

void spells_clear(struct thread *thread) {
  end_busy(thread, thread->ending);
  end_backlog(thread, thread->ending);
  g_clear_pointer(&thread->spells.samples, g_ptr_array_unref);
}
