#include "viewer/report/overview.h"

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
  if (episode->kind == EPISODE_STALL) loop->stalled_ns += MAX(within_ns, 0);
  if (episode->phase_inferred && episode->phase < PHASE_COUNT && episode->kind != EPISODE_FAULT)
    loop->inferred_ns[episode->phase] += MAX(within_ns, 0);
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
    loop.watched = all[i].process->source == SOURCE_WATCH ||
                   overview_has_stretch(overview, all[i].loop.process, STRETCH_WATCHED);
    loop.samples =
        trace_profile(overview->trace, (struct profile_filter){.loop = all[i].loop.id}, overview->range);
    g_array_append_vals(overview->samples, loop.samples->data, loop.samples->len);
    worst->utilization = MAX(worst->utilization, loop.totals.utilization);
    worst->lag_p50_ns = MAX(worst->lag_p50_ns, loop.totals.lag_ns.p50);
    worst->lag_p99_ns = MAX(worst->lag_p99_ns, loop.totals.lag_ns.p99);
    worst->lag_ns = MAX(worst->lag_ns, loop.totals.lag_ns.max);
    g_array_append_val(overview->loops, loop);
  }
  EACH (struct episode, episode, overview->episodes) count_episode(overview, episode);
  EACH (struct loop_overview, loop, overview->loops) {
    overview_estimate_phases(overview, loop);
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
    struct pool_overview pool = {&all[i], process, overview->whole ? all[i].max_queued : UNMEASURED,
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
      .episodes_by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
      .samples = g_array_new(false, false, sizeof(struct profile_entry)),
      .notes = g_ptr_array_new_with_free_func(g_free),
      .worst = {UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED, 0, 0},
  };
  g_array_set_clear_func(overview.pools, clear_pool);
  gather_loops(&overview);
  gather_pools(&overview);
  EACH (struct episode, episode, overview.episodes)
    g_hash_table_insert(overview.episodes_by_id, &episode->id, episode);
  overview.profile = profile_sum(trace, overview.samples);
  overview.coverage = trace_coverage(trace, 0, range);
  overview_gather_notes(&overview);
  return overview;
}

void overview_clear(struct overview *overview) {
  EACH (struct loop_overview, loop, overview->loops) g_array_unref(loop->samples);
  g_hash_table_unref(overview->episodes_by_id);
  g_array_unref(overview->samples);
  profile_clear(&overview->profile);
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

const struct episode *overview_episode(const struct overview *overview, int64_t id) {
  static const struct episode unreadable = {.cause = "unknown", .phase = PHASE_UNKNOWN};
  const struct episode *episode = g_hash_table_lookup(overview->episodes_by_id, &id);
  return episode ? episode : &unreadable;
}

bool overview_has_stretch(const struct overview *overview, int64_t process, enum stretch_kind kind) {
  EACH (struct stretch, stretch, overview->stretches)
    if (stretch->kind == kind && (!stretch->process || stretch->process == process)) return true;
  return false;
}

static int compare_lags(const void *left, const void *right) {
  const struct loop_overview *a = left, *b = right;
  return (a->totals.lag_ns.max < b->totals.lag_ns.max) - (a->totals.lag_ns.max > b->totals.lag_ns.max);
}

static int compare_ids(const void *left, const void *right) {
  const struct loop_overview *a = left, *b = right;
  return (a->status > b->status) - (a->status < b->status);
}

GArray *overview_worst_loops(const struct overview *overview, size_t limit) {
  GArray *loops = g_array_copy(overview->loops);
  g_array_sort(loops, compare_lags);
  g_array_set_size(loops, (guint)MIN(loops->len, limit));
  g_array_sort(loops, compare_ids);
  return loops;
}

int64_t overview_length_ns(const struct overview *overview) {
  return overview->span.to_ns - overview->span.from_ns;
}
