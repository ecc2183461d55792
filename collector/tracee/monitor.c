#include "collector/tracee/monitor.h"

#include "collector/diagnose/wording.h"
#include "collector/tracee/backlog.h"
#include "collector/tracee/checkup.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/spells.h"
#include "collector/tracee/thread.h"

// Every program takes a while to start, which is not worth the reading of its symbols.
#define OUTSIDE_TRIGGER_NS (200 * NS_PER_MS)

struct setting monitor_setting(const struct thread *thread) {
  const struct tracee *tracee = thread->tracee;
  return (struct setting){tracee->identity.runtime->rulebook, tracee->setup->threshold_ns,
                          thread->tid == tracee->pid};
}

void inquiry_close(struct inquiry *inquiry) {
  evidence_clear(&inquiry->evidence);
  *inquiry = (struct inquiry){0};
}

void inquiry_open(struct inquiry *inquiry, const struct thread *thread, enum episode_kind kind,
                  int64_t start_ns) {
  if (inquiry->open && inquiry->row.episode.start_ns == start_ns) return;
  inquiry_close(inquiry);
  *inquiry = (struct inquiry){.open = true,
                              .row = episode_row_new(kind, start_ns),
                              .evidence.blind_to_kernel = sampler_is_blind_to_kernel(thread->sampler)};
}

void inquiry_write(struct inquiry *inquiry, struct thread *thread, const struct verdict *verdict,
                   int64_t end_ns, bool ongoing) {
  struct episode *episode = &inquiry->row.episode;
  if (!episode->id) tracee_rename(thread->tracee);
  episode->loop = thread_loop_id(thread);
  episode->duration_ns = end_ns - episode->start_ns;
  episode->ongoing = ongoing;
  inquiry->written_ns = end_ns;
  rows_write_episode(thread->tracee->rows, &inquiry->row, verdict, &inquiry->evidence);
}

// Hands on what was seen up to `end_ns`. What lies in the inquiry, which may be NULL, is evidence for it.
static void gather(struct thread *thread, struct inquiry *inquiry, int64_t end_ns) {
  struct monitor *monitor = &thread->monitor;
  const struct episode *episode = inquiry ? &inquiry->row.episode : NULL;
  for (struct sample *sample; (sample = sampler_take_sample(thread->sampler, end_ns)); sample_unref(sample)) {
    bool inside = episode && sample->facts.time_ns >= episode->start_ns;
    if (inside && !sample->facts.in_burst) evidence_add_sample(&inquiry->evidence, sample);
    monitor->latest_phase = sample->facts.phase;
    // A loop that waits, or has yet to start, is not busy.
    bool busy = inside ? episode->kind == EPISODE_STALL &&
                             !sample_has_mark(sample, sample->callees,
                                              thread->tid == thread->tracee->pid ? 0 : MARK_PARKS)
                       : sample->facts.phase != PHASE_OUTSIDE && !sample->facts.in_wait;
    if (!busy || thread->ignored || tracee_is_dumped(thread->tracee)) continue;
    rows_write_profile_sample(thread->tracee->rows, thread_loop_id(thread), sample,
                              spells_add_sample(thread, sample));
    checkup_add_sample(thread->tracee->checkup, sample);
  }
  for (struct interval interval; sampler_take_interval(thread->sampler, end_ns, &interval);)
    if (episode && interval.start_ns >= episode->start_ns)
      evidence_add_interval(&inquiry->evidence, &interval);
}

static struct verdict diagnose(struct thread *thread, struct inquiry *inquiry, int64_t end_ns) {
  struct evidence *evidence = &inquiry->evidence;
  int64_t before_ns = thread->monitor.throttled_before_ns;
  if (before_ns != UNMEASURED && evidence->state_ns[THREAD_RUNNABLE] > 0)
    evidence->throttled_ns = cgroup_read(tracee_cgroup(thread->tracee)).throttled_ns - before_ns;
  struct setting setting = monitor_setting(thread);
  return verdict_on_span(evidence, &setting, end_ns - inquiry->row.episode.start_ns);
}

static bool is_long_enough(const struct thread *thread, const struct span *span) {
  return span->end_ns - span->start_ns >=
         thread->fold.stall_ns + (span->kind == EPISODE_STALL ? 0 : OUTSIDE_TRIGGER_NS);
}

static enum cause write_span(struct thread *thread, const struct span *span, bool ongoing) {
  struct monitor *monitor = &thread->monitor;
  struct inquiry *inquiry = &monitor->span;
  struct episode *episode = &inquiry->row.episode;
  g_auto(scoped_verdict) verdict = diagnose(thread, inquiry, span->end_ns);
  bool parked = thread->tid != thread->tracee->pid && evidence_shows_parking(&inquiry->evidence);
  episode->kind = parked                                        ? EPISODE_PARKED
                  : evidence_shows_starting(&inquiry->evidence) ? EPISODE_STARTUP
                                                                : span->kind;
  episode->began_earlier = span->began_earlier;
  episode->phase = 0;
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    if (span->phase_ns[phase] > span->phase_ns[episode->phase]) episode->phase = phase;
  episode->phase_inferred =
      episode->phase == PHASE_UNKNOWN && (episode->phase = verdict.phase) != PHASE_UNKNOWN;
  // A hang is as old as libuv's clock shows, though the rest of the trace begins when we came.
  int64_t earlier_ns =
      span->began_earlier && monitor->earlier_ns >= thread->fold.stall_ns ? monitor->earlier_ns : 0;
  if (earlier_ns)
    wording_append(&verdict.detail, "; ",
                   g_strdup_printf("busy since %.1fs before loopscope came", (double)earlier_ns / NS_PER_S));
  episode->start_ns -= earlier_ns;
  inquiry_write(inquiry, thread, &verdict, span->end_ns, ongoing);
  episode->start_ns += earlier_ns;
  return verdict.cause;
}

static void close_span(struct monitor *monitor) {
  inquiry_close(&monitor->span);
  monitor->span_was_followed = false;
  monitor->next_count_age_ns = 0;
}

void monitor_span_ended(struct thread *thread, const struct span *span) {
  struct monitor *monitor = &thread->monitor;
  inquiry_open(&monitor->span, thread, span->kind, span->start_ns);
  gather(thread, &monitor->span, span->end_ns);
  // A backlog of short callbacks is how saturation looks; any other stall explains the busy time itself.
  if ((is_long_enough(thread, span) || monitor->span.row.episode.id) &&
      write_span(thread, span, thread->ending) != CAUSE_MANY_CALLBACKS)
    monitor->stalled_ns += span->end_ns - span->start_ns;
  close_span(monitor);
  monitor->earlier_ns = 0;
}

// A loop that is stopped or starved while it waits has no busy span, but its timers are late all the same.
static void write_overrun(struct thread *thread, int64_t end_ns, bool ongoing) {
  struct inquiry *inquiry = &thread->monitor.overrun;
  if (!inquiry->row.episode.id && end_ns - inquiry->row.episode.start_ns < thread->fold.stall_ns) return;
  g_auto(scoped_verdict) verdict = diagnose(thread, inquiry, end_ns);
  inquiry->row.episode.phase = PHASE_POLL;
  if (inquiry->row.episode.id || verdict.cause == CAUSE_STOPPED || verdict.cause == CAUSE_CPU_STARVED)
    inquiry_write(inquiry, thread, &verdict, end_ns, ongoing);
}

// Gathers for the span or the overdue wait that is under way, and returns when that began; NEVER if none is.
static int64_t follow_present(struct thread *thread, int64_t ns) {
  struct monitor *monitor = &thread->monitor;
  const struct loop_fold *fold = &thread->fold;
  bool in_span = fold->observed && !fold->waiting;
  int64_t overdue_ns = fold->observed && fold->waiting ? loop_fold_deadline(fold) : NEVER;
  if (monitor->overrun.open && monitor->overrun.row.episode.start_ns != overdue_ns) {
    write_overrun(thread, monitor->overrun_end_ns, false);
    inquiry_close(&monitor->overrun);
  }
  if (monitor->span.open && (!in_span || monitor->span.row.episode.start_ns != fold->span.start_ns)) {
    if (monitor->span_was_followed) sampler_false_alarm(thread->sampler, ns);
    close_span(monitor);
  }
  struct inquiry *inquiry = in_span ? &monitor->span : overdue_ns <= ns ? &monitor->overrun : NULL;
  if (inquiry)
    inquiry_open(inquiry, thread, in_span ? fold->span.kind : EPISODE_FAULT,
                 in_span ? fold->span.start_ns : overdue_ns);
  gather(thread, inquiry, ns);
  monitor->overrun_end_ns = ns;
  // No event tells of a longjmp out of uv_run, nor of a return while that is not probed.
  if (in_span && fold->is_libuv && evidence_shows_outside(&monitor->span.evidence))
    loop_fold_find_outside(&thread->fold);
  return in_span ? fold->span.start_ns : overdue_ns;
}

static int64_t trigger_ns(const struct thread *thread, int64_t ns) {
  const struct loop_fold *fold = &thread->fold;
  bool harmless =
      !fold->waiting && fold->span.kind != EPISODE_STALL && !fold->left_alive && !fold->span.began_earlier;
  return harmless ? OUTSIDE_TRIGGER_NS : MIN(sampler_trigger_ns(thread->sampler, ns), OUTSIDE_TRIGGER_NS);
}

// A group's throttling is accounted as it ends, so it is soon enough to read it once the thread is held back.
static void note_throttling(struct thread *thread) {
  int64_t *before_ns = &thread->monitor.throttled_before_ns;
  if (!sampler_is_following(thread->sampler)) *before_ns = UNMEASURED;
  if (*before_ns == UNMEASURED && sampler_is_held_back(thread->sampler))
    *before_ns = cgroup_read(tracee_cgroup(thread->tracee)).throttled_ns;
}

int64_t monitor_update(struct thread *thread, int64_t ns) {
  const struct loop_fold *fold = &thread->fold;
  int64_t start_ns = follow_present(thread, ns);
  int64_t due_ns = start_ns == NEVER ? NEVER : start_ns + trigger_ns(thread, ns);
  thread->monitor.span_was_followed |= due_ns <= ns && thread->monitor.span.open;
  if (thread->monitor.span.open && fold->span.kind == EPISODE_STALL)
    backlog_count_waiting(thread, ns - start_ns, &thread->monitor.span.row.episode.waiting);
  struct loop_load load = loop_fold_load(fold, ns);
  spells_update(thread, &load, ns);
  struct activity activity = {.busy_ns = thread->tracee->prepared && !thread->ignored ? load.busy_ns : 0,
                              .busy = fold->observed && !fold->waiting && fold->span.kind == EPISODE_STALL,
                              .followed_since_ns = due_ns <= ns ? start_ns : UNMEASURED};
  int64_t wanted_ns = sampler_update(thread->sampler, &activity, tracee_now(thread->tracee));
  note_throttling(thread);
  return due_ns <= ns ? wanted_ns : due_ns;
}

// A diagnosis that has stood for a while is not worked out again at every commit.
static bool is_due(const struct inquiry *inquiry, int64_t ns) {
  return inquiry->open &&
         ns - inquiry->written_ns >= MIN((ns - inquiry->row.episode.start_ns) / 20, NS_PER_S);
}

void monitor_publish(struct thread *thread, int64_t ns) {
  struct monitor *monitor = &thread->monitor;
  if (is_due(&monitor->span, ns)) {
    struct span span = loop_fold_open_span(&thread->fold, ns);
    if (span.start_ns == monitor->span.row.episode.start_ns && is_long_enough(thread, &span))
      write_span(thread, &span, true);
  }
  if (is_due(&monitor->overrun, ns)) write_overrun(thread, ns, true);
}

void monitor_clear(struct thread *thread) {
  struct monitor *monitor = &thread->monitor;
  gather(thread, NULL, NEVER);
  if (monitor->overrun.open) write_overrun(thread, monitor->overrun_end_ns, thread->ending);
  spells_clear(thread);
  inquiry_close(&monitor->span);
  inquiry_close(&monitor->overrun);
}
