#include "collector/tracee/pool.h"

#include "collector/proc/secrets.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/thread.h"

#define SURVEY_PERIOD_NS (50 * NS_PER_MS)
#define WORKER_SURVEY_PERIOD_NS (500 * NS_PER_MS)

enum { WHOLE_QUEUE = 16384, FRONT_OF_QUEUE = 128 };

// Only a loop's own thread may submit to it, even before it first runs.
static int64_t find_loop_id(struct tracee *tracee, uint64_t loop, int32_t submitter) {
  struct thread *own = submitter ? tracee_thread(tracee, submitter) : NULL;
  if (own) return thread_loop_id(own);
  TRACEE_EACH_THREAD(tracee, thread) if (loop && thread->facts.address == loop) return thread_loop_id(thread);
  return 0;
}

static struct work_facts describe(void *owner, const struct event_queued *event, int32_t submitter) {
  struct tracee *tracee = owner;
  struct pool *pool = &tracee->pool;
  if (pool->fold.threads == UNMEASURED &&
      (pool->fold.threads = libuv_pool_size(&tracee->identity.libuv)) != UNMEASURED)
    rows_set_pool_size(tracee->rows, pool->fold.threads);
  struct work_name name = work_name(&pool->names, event, tracee->identity.runtime->name_work);
  return (struct work_facts){name.kind, name.callback, work_is_lookup(event),
                             find_loop_id(tracee, event->loop, submitter)};
}

static bool read_item(void *tracee, uint64_t item, struct event_queued *event) {
  return libuv_read_item(tracee_libuv(tracee), item, event);
}

static void on_work(void *tracee, struct work *work) {
  const char *detail = work->detail;
  g_autofree char *masked = detail ? secrets_masked_path(detail) : NULL;
  work->detail = masked;
  rows_write_work(((struct tracee *)tracee)->rows, work);
  work->detail = detail;
}

static void on_depth(void *tracee, const struct pool_depth *depth) {
  rows_write_pool_depth(((struct tracee *)tracee)->rows, depth);
}

static void on_start(void *tracee, const struct pool_request *request, int64_t ns) {
  pool_jam_started(&((struct tracee *)tracee)->pool.jam, request, ns);
}

static void on_finish(void *tracee, const struct pool_request *request, int64_t ns) {
  pool_jam_finished(&((struct tracee *)tracee)->pool.jam, request, ns);
}

void pool_init(struct tracee *tracee) {
  static const struct pool_hooks hooks = {describe, read_item, on_work, on_depth, on_start, on_finish};
  struct pool *pool = &tracee->pool;
  *pool = (struct pool){.fold = {.hooks = &hooks, .owner = tracee},
                        .jam = {.pool = &pool->fold, .threshold_ns = tracee->setup->threshold_ns},
                        .names = work_names_new(tracee->proc)};
  pool_fold_init(&pool->fold);
}

static void write_jam(struct tracee *tracee, bool ongoing) {
  struct pool *pool = &tracee->pool;
  if (!pool->jam.open) return;
  if (!pool->jam_row.episode.id) pool->jam_row = episode_row_new(EPISODE_FAULT, pool->jam.start_ns);
  struct episode *episode = &pool->jam_row.episode;
  episode->duration_ns = pool->jam.end_ns - pool->jam.start_ns;
  episode->began_earlier = pool->jam.began_earlier;
  episode->ongoing = ongoing;
  struct jam_verdict found = pool_jam_verdict(&pool->jam);
  struct frame frame;
  bool blamed =
      found.callback && stack_describe_function(tracee->walker, found.callback, &frame) && frame.application;
  g_auto(scoped_verdict) verdict = {.cause = CAUSE_POOL_SATURATED,
                                    .detail = found.detail,
                                    .advice = g_strdup(found.advice),
                                    .culprit = blamed ? &frame : NULL};
  rows_write_episode(tracee->rows, &pool->jam_row, &verdict, NULL);
}

static void end_jam(struct tracee *tracee, bool ongoing) {
  write_jam(tracee, ongoing);
  pool_jam_close(&tracee->pool.jam);
  tracee->pool.jam_row.episode.id = 0;
}

void pool_clear(struct tracee *tracee, bool ongoing) {
  struct pool *pool = &tracee->pool;
  end_jam(tracee, ongoing && pool_jam_update(&pool->jam, pool->jam.end_ns));
  pool_fold_clear(&pool->fold);
  work_names_clear(&pool->names);
}

void pool_survey(struct tracee *tracee, GArray *running, int64_t ns) {
  const struct loaded_libuv *uv = tracee_libuv(tracee);
  if (!uv->code || !uv->code->has_pool) return;
  g_autoptr(GArray) sightings =
      running ? g_array_ref(running) : g_array_new(FALSE, FALSE, sizeof(struct sighting));
  g_autoptr(GArray) queued = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  // Where it is looked at again and again, its front shows well enough whether it moves.
  libuv_list_queued(uv, queued,
                    tracee->pool.fold.traced || tracee_is_dumped(tracee) ? WHOLE_QUEUE : FRONT_OF_QUEUE);
  EACH (uint64_t, item, queued) g_array_append_vals(sightings, &(struct sighting){*item, 0}, 1);
  pool_fold_survey(&tracee->pool.fold, sightings, running != NULL, ns);
}

static void look(struct tracee *tracee, bool workers_too) {
  int64_t ns = tracee_now(tracee);
  g_autoptr(GArray) running = workers_too ? g_array_new(FALSE, FALSE, sizeof(struct sighting)) : NULL;
  if (running) census_find_work(tracee, running);
  pool_survey(tracee, running, ns);
}

void tracee_survey_pool(struct tracee *tracee) {
  look(tracee, tracee->pool.fold.used);
}

// Only a loop that runs can queue work, and libuv counts a loop's requests.
static bool may_hold_work(const struct tracee *tracee) {
  const struct pool *pool = &tracee->pool;
  if (pool->fold.queued.length || pool->fold.running.length || !g_hash_table_size(tracee->threads))
    return true;
  TRACEE_EACH_THREAD(tracee, thread) {
    if (!thread->fold.observed || !thread->fold.waiting || thread->fold.tick.depth[DEPTH_REQUESTS])
      return true;
  }
  return false;
}

static void look_if_untraced(struct tracee *tracee, int64_t ns) {
  struct pool *pool = &tracee->pool;
  if (pool->fold.traced || !tracee_libuv(tracee)->code || ns < pool->survey_ns || !may_hold_work(tracee))
    return;
  bool workers_too = pool->is_late && ns >= pool->worker_survey_ns;
  look(tracee, workers_too);
  if (workers_too) pool->worker_survey_ns = ns + WORKER_SURVEY_PERIOD_NS;
  // A queue that holds something is read often, to see whether it moves.
  pool->survey_ns =
      ns + (pool->fold.queued.length && !pool->is_late ? SURVEY_PERIOD_NS / 5 : SURVEY_PERIOD_NS);
}

// Without this, a reader could not tell a pool that was never used from one whose work went unseen.
static void tell_whether_traced(struct tracee *tracee, int64_t ns) {
  struct pool *pool = &tracee->pool;
  if (pool->fold.used || pool->told_untraced != pool->fold.traced || !tracee_libuv(tracee)->code ||
      !rows_process(tracee->rows)->id)
    return;
  pool->told_untraced = !pool->fold.traced;
  int32_t depth = pool->fold.traced ? 0 : UNMEASURED;
  rows_write_pool_depth(tracee->rows, &(struct pool_depth){pool->fold.last_ns = MAX(ns, pool->fold.last_ns),
                                                           depth, depth, depth});
}

void pool_update(struct tracee *tracee, int64_t ns, int64_t reached_ns) {
  struct pool *pool = &tracee->pool;
  look_if_untraced(tracee, ns);
  tell_whether_traced(tracee, reached_ns);
  pool->is_late = pool_jam_update(&pool->jam, reached_ns);
  if (pool_jam_is_over(&pool->jam, reached_ns)) end_jam(tracee, false);
  pool_fold_end_pass(&pool->fold);
  rows_count_lost(tracee->rows, pool->fold.lost);
  pool->fold.lost = 0;
}

void pool_publish(struct tracee *tracee) {
  pool_fold_flush(&tracee->pool.fold);
  write_jam(tracee, true);
}

void tracee_work_event(struct tracee *tracee, pid_t tid, const struct event *event, int64_t ns) {
  pool_fold_event(&tracee->pool.fold, tid, event, ns);
}

void tracee_trace_work(struct tracee *tracee, bool traced, int64_t ns) {
  pool_fold_set_traced(&tracee->pool.fold, traced, ns);
}

bool tracee_traces_work(const struct tracee *tracee) {
  return tracee->pool.fold.traced;
}
