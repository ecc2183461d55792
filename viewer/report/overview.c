#include "viewer/report/overview.h"

#include <string.h>

#include "viewer/text.h"

enum { MOST_PROCESS_NOTES = 10 };

static int compare_loop(const void *id, const void *loop) {
  int64_t a = *(const int64_t *)id, b = ((const struct loop_overview *)loop)->status->loop.id;
  return (a > b) - (a < b);
}

static void count_episode(struct overview *overview, const struct episode *episode) {
  if (episode->kind == EPISODE_STALL) {
    overview->worst.stalls++;
    overview->worst.stalled_ns += episode->duration_ns;
    overview->worst.stall_ns = MAX(overview->worst.stall_ns, episode->duration_ns);
  }
  GArray *loops = overview->loops;
  struct loop_overview *loop =
      loops->len ? bsearch(&episode->loop, loops->data, loops->len, sizeof *loop, compare_loop) : NULL;
  if (!loop) return;
  loop->stalls += episode->kind == EPISODE_STALL;
  int64_t within_ns = MIN(episode->start_ns + episode->duration_ns, overview->span.to_ns) -
                      MAX(episode->start_ns, overview->span.from_ns);
  if (episode->phase_inferred && episode->phase < PHASE_COUNT && episode->kind != EPISODE_FAULT)
    loop->inferred_ns[episode->phase] += MAX(within_ns, 0);
}

// Unphased time goes first to the episodes whose stacks show their phase. The rest is shared out as the
// measured time was.
static void estimate_phases(struct loop_overview *loop) {
  const int64_t *state_ns = loop->totals.state_ns;
  int64_t measured_ns = loop->totals.busy_ns - state_ns[PHASE_UNKNOWN], unphased_ns = state_ns[PHASE_UNKNOWN];
  bool known = measured_ns > 0 || (unphased_ns == 0 && loop->totals.utilization >= 0);
  loop->phases_estimated = known && unphased_ns > 0;
  for (int phase = 0; phase < PHASE_COUNT; phase++) {
    int64_t inferred_ns = known ? MIN(loop->inferred_ns[phase], unphased_ns) : 0;
    loop->phase_ns[phase] = known ? state_ns[phase] + inferred_ns : UNMEASURED;
    unphased_ns -= inferred_ns;
  }
  for (int phase = 0; loop->phases_estimated && phase < PHASE_COUNT; phase++)
    loop->phase_ns[phase] += (int64_t)((__int128)unphased_ns * state_ns[phase] / measured_ns);
}

static void mark_if_unobserved(struct loop_totals *totals) {
  for (int state = 0; state < PHASE_STATES; state++)
    if (totals->state_ns[state] != 0) return;
  totals->ticks = totals->busy_ns = UNMEASURED;
  for (int state = 0; state < PHASE_STATES; state++) totals->state_ns[state] = UNMEASURED;
}

static void gather_loops(struct overview *overview) {
  size_t count;
  const struct loop_status *all = trace_loops(overview->trace, &count);
  struct extremes *worst = &overview->worst;
  for (size_t i = 0; i < count; i++) {
    struct loop_overview loop = {.status = &all[i], .totals = all[i].totals};
    if (!overview->whole) {
      if (all[i].loop.start_ns >= overview->range.to_ns) continue;
      if (all[i].loop.end_ns >= 0 && all[i].loop.end_ns < overview->range.from_ns) continue;
      trace_loop_totals(overview->trace, all[i].loop.id, overview->range, &loop.totals, NULL);
    }
    worst->utilization = MAX(worst->utilization, loop.totals.utilization);
    worst->lag_p50_ns = MAX(worst->lag_p50_ns, loop.totals.lag_ns.p50);
    worst->lag_p99_ns = MAX(worst->lag_p99_ns, loop.totals.lag_ns.p99);
    worst->lag_ns = MAX(worst->lag_ns, loop.totals.lag_ns.max);
    g_array_append_val(overview->loops, loop);
  }
  EACH (struct episode, episode, overview->episodes) count_episode(overview, episode);
  EACH (struct loop_overview, loop, overview->loops) {
    estimate_phases(loop);
    mark_if_unobserved(&loop->totals);
  }
}

static bool raise_max_queued(void *context, const struct pool_depth *depth) {
  struct pool_overview *pool = context;
  pool->max_queued = MAX(pool->max_queued, depth->queued);
  return true;
}

bool work_is_running(const struct work *work) {
  return (work->worker > 0 || work->started_ns >= 0) && work->finished_ns < 0;
}

// A dump is one instant, so what it found outstanding, and the most that was queued, are the present depths.
static void count_instant_depths(struct trace *trace, struct pool_overview *pool) {
  g_autoptr(GArray) outstanding = trace_outstanding_work(trace, pool->status->process, SIZE_MAX);
  int32_t queued = 0, running = 0;
  EACH (struct work, work, outstanding) {
    running += work_is_running(work);
    queued += !work_is_running(work) && work->finished_ns < 0;
  }
  pool->running = MAX(pool->running, running);
  pool->queued = MAX(pool->max_queued, queued > 0 ? queued : UNMEASURED);
}

static void gather_pools(struct overview *overview) {
  size_t count;
  const struct pool_status *all = trace_pools(overview->trace, &count);
  for (size_t i = 0; i < count; i++) {
    const struct process *process = trace_process(overview->trace, all[i].process);
    if (!process) continue;
    struct pool_overview pool = {&all[i], process->pid, process->pool_threads,
                                 overview->whole ? all[i].max_queued : UNMEASURED,
                                 .kinds = trace_work_kinds(overview->trace, process->id, overview->range)};
    pool.queued = all[i].now.queued;
    pool.running = all[i].now.running;
    if (overview->instant) count_instant_depths(overview->trace, &pool);
    if (!overview->whole)
      trace_visit_pool_depths(overview->trace, process->id, overview->range, raise_max_queued, &pool);
    EACH (struct stretch, stretch, overview->stretches)
      pool.partial |= stretch->process == 0 || stretch->process == process->id;
    EACH (struct work_kind, kind, pool.kinds) {
      if (overview->instant)
        kind->wait_ns = kind->run_ns = (struct percentiles){UNMEASURED, UNMEASURED, UNMEASURED};
      overview->worst.wait_p99_ns = MAX(overview->worst.wait_p99_ns, kind->wait_ns.p99);
      overview->worst.wait_ns = MAX(overview->worst.wait_ns, kind->wait_ns.max);
    }
    g_array_append_val(overview->pools, pool);
  }
}

G_GNUC_PRINTF(2, 3) static void note(struct overview *overview, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_ptr_array_add(overview->notes, text_safe(text));
}

// The longest that any one process was sampled for.
static int64_t sampled_ns(const struct overview *overview) {
  g_autoptr(GHashTable) by_process = g_hash_table_new(NULL, NULL);
  int64_t most_ns = 0;
  EACH (struct stretch, stretch, overview->stretches) {
    if (stretch->kind != STRETCH_SAMPLED) continue;
    void *key = GSIZE_TO_POINTER(stretch->process);
    int64_t ns = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(by_process, key)) +
                 MIN(stretch->end_ns, overview->span.to_ns) - MAX(stretch->start_ns, overview->span.from_ns);
    g_hash_table_insert(by_process, key, GSIZE_TO_POINTER(ns));
    most_ns = MAX(most_ns, ns);
  }
  return most_ns;
}

static void note_processes(struct overview *overview) {
  size_t count;
  const struct process *processes = trace_processes(overview->trace, &count);
  g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);
  for (size_t i = 0; i < count && g_hash_table_size(said) < MOST_PROCESS_NOTES; i++) {
    if (!processes[i].note || !g_hash_table_add(said, (void *)processes[i].note)) continue;
    int others = 0;
    for (size_t j = i + 1; j < count; j++) others += processes[j].note == processes[i].note;
    if (others)
      note(overview, "pid %d and %d more: %s", processes[i].pid, others, processes[i].note);
    else
      note(overview, "pid %d: %s", processes[i].pid, processes[i].note);
  }
}

static void gather_notes(struct overview *overview) {
  const struct recording *recording = overview->recording;
  int64_t reach_ns = trace_reach_ns(overview->trace), sampled = sampled_ns(overview);
  if (trace_damage(overview->trace))
    note(overview, "The trace is damaged (%s), so this is only what could be read.",
         trace_damage(overview->trace));
  if (!recording->complete)
    note(overview, trace_growing(overview->trace) ? "The recording is still going on."
                                                  : "The trace is incomplete: its recording was cut short.");
  if (recording->lost_events > 0)
    note(overview, "%s events were lost, so counts are too low.", format_count(recording->lost_events).text);
  if (sampled > 0)
    note(overview,
         "For %s, tracing would have cost more than its budget, so phases and work were probed only in "
         "windows. Lag and stalls are exact; time by phase is estimated, and counts of work are partial.",
         format_duration(sampled).text);
  if (reach_ns > overview->span.from_ns)
    note(overview, "Ticks and work before %s were dropped to bound the trace%s.",
         format_date(recording, reach_ns).text,
         overview->whole ? "; the totals still count them" : ", and are not in these figures");
  note_processes(overview);
}

static void clear_pool(void *pool) {
  g_array_unref(((struct pool_overview *)pool)->kinds);
}

static bool is_instant(struct trace *trace) {
  size_t count;
  const struct process *processes = trace_processes(trace, &count);
  for (size_t i = 0; i < count; i++)
    if (processes[i].source != SOURCE_PROC) return false;
  return count > 0;
}

struct overview overview_gather(struct trace *trace, struct range range) {
  trace_hold(trace);
  const struct recording *recording = trace_recording(trace);
  struct overview overview = {
      .trace = trace,
      .recording = recording,
      .range = range,
      .span = {MIN(range.from_ns, recording->duration_ns), MIN(range.to_ns, recording->duration_ns)},
      .whole = range.from_ns <= 0 && range.to_ns == INT64_MAX,
      .instant = is_instant(trace),
      .loops = g_array_new(false, false, sizeof(struct loop_overview)),
      .pools = g_array_new(false, false, sizeof(struct pool_overview)),
      .episodes = trace_episodes(trace, 0, range, SIZE_MAX),
      .findings = trace_findings(trace, range),
      .stretches = trace_stretches(trace, range),
      .notes = g_ptr_array_new_with_free_func(g_free),
      .worst = {UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, 0, 0},
  };
  g_array_set_clear_func(overview.pools, clear_pool);
  gather_loops(&overview);
  gather_pools(&overview);
  gather_notes(&overview);
  return overview;
}

void overview_clear(struct overview *overview) {
  g_array_unref(overview->loops);
  g_array_unref(overview->pools);
  g_array_unref(overview->episodes);
  g_array_unref(overview->findings);
  g_array_unref(overview->stretches);
  g_ptr_array_unref(overview->notes);
  trace_release(overview->trace);
}

const struct episode *overview_episode_of(const struct overview *overview, int64_t loop) {
  EACH (struct episode, episode, overview->episodes)
    if (episode->loop == loop && episode->kind != EPISODE_FAULT) return episode;
  return NULL;
}
