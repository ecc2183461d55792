// The JSON report. Its names are a contract: add to them, but rename nothing.
#include "trace/format/schema.h"
#include "viewer/report/json_values.h"
#include "viewer/report/report.h"
#include "viewer/text.h"
#include "viewer/wording.h"

enum { MOST_CACHED_STACKS = 2048, MOST_OUTSTANDING = 1100 };

struct reporter {
  struct json json;
  struct trace *trace;
  GHashTable *stacks;  // their JSON by id, since thousands of stalls share a few
  bool any_watched;    // false spares asking about each episode
};

static void put_stack(struct reporter *reporter, int64_t id) {
  char *text = g_hash_table_lookup(reporter->stacks, GSIZE_TO_POINTER(id));
  if (!text) {
    struct json list = json_begin(NULL);
    g_autoptr(GArray) frames = trace_stack(reporter->trace, id);
    json_open(&list, NULL, '[');
    EACH (struct frame, frame, frames) json_frame(&list, NULL, frame);
    json_close(&list, ']');
    if (g_hash_table_size(reporter->stacks) >= MOST_CACHED_STACKS) g_hash_table_remove_all(reporter->stacks);
    g_hash_table_insert(reporter->stacks, GSIZE_TO_POINTER(id), text = json_end(&list));
  }
  json_raw(&reporter->json, "stack", text);
}

static void put_phase(struct json *json, enum phase phase) {
  json_text(json, "phase", phase == PHASE_UNKNOWN ? NULL : phase_name(phase));
}

static void put_percentiles(struct json *json, const char *key, struct percentiles percentiles) {
  json_open(json, key, '{');
  json_measure(json, "p50", percentiles.p50);
  json_measure(json, "p99", percentiles.p99);
  json_measure(json, "max", percentiles.max);
  json_close(json, '}');
}

static void put_episode(struct reporter *reporter, const struct episode *episode) {
  struct json *json = &reporter->json;
  const struct process *process = trace_process(reporter->trace, episode->process);
  json_whole(json, "id", episode->id);
  json_text(json, "kind", episode_kind_names[episode->kind]);
  json_measure(json, "loop", episode->loop ? episode->loop : UNMEASURED);
  json_measure(json, "pid", process ? process->pid : UNMEASURED);
  json_text(json, "started_at", format_iso(trace_recording(reporter->trace), episode->start_ns).text);
  json_whole(json, "start_ns", episode->start_ns);
  json_whole(json, "duration_ns", episode->duration_ns);
  json_flag(json, "ongoing", episode->ongoing);
  json_flag(json, "began_earlier", episode->began_earlier);
  put_phase(json, episode->phase);
  json_flag(json, "phase_inferred", episode->phase_inferred);
  json_text(json, "cause", episode->cause);
  json_text(json, "detail", episode->detail);
  json_text(json, "advice", episode->advice);
  json_whole(json, "samples", episode->samples);
  json_measure(json, "running_ns", episode->running_ns);
  json_measure(json, "asleep_ns", episode->asleep_ns);
  json_measure(json, "runnable_ns", episode->runnable_ns);
  json_flag(json, "estimated", reporter->any_watched && episode_was_watched(reporter->trace, episode));
  json_frame(json, "culprit", trace_frame(reporter->trace, episode->culprit));
  json_text(json, "package", episode->package);
  json_request(json, "request", trace_request(reporter->trace, episode->request));
  json_text(json, "trigger", episode->trigger);
  json_text(json, "task", episode->task);
  json_measure(json, "waiting", episode->waiting);
  put_stack(reporter, episode->stack);
}

static void put_episodes(struct reporter *reporter, const struct overview *overview, const char *key,
                         bool stalls) {
  json_open(&reporter->json, key, '[');
  EACH (struct episode, episode, overview->episodes) {
    if ((episode->kind == EPISODE_STALL) != stalls) continue;
    json_open_line(&reporter->json);
    put_episode(reporter, episode);
    json_close(&reporter->json, '}');
  }
  json_close(&reporter->json, ']');
}

static void put_loop_figures(struct json *json, const struct loop_overview *loop) {
  const struct loop_totals *totals = &loop->totals;
  json_measure(json, "ticks", totals->ticks);
  json_flag(json, "ticks_estimated", loop->status->loop.ticks_estimated);
  json_flag(json, "estimated", loop->watched);
  json_measure(json, "busy_ns", totals->busy_ns);
  json_measure(json, "idle_ns", totals->state_ns[PHASE_WAIT]);
  json_measure(json, "startup_ns", totals->state_ns[PHASE_STARTUP]);
  json_measure(json, "outside_ns", totals->state_ns[PHASE_OUTSIDE]);
  json_measure(json, "unphased_ns", totals->state_ns[PHASE_UNKNOWN]);
  json_share(json, "utilization", totals->utilization);
  put_percentiles(json, "lag_ns", totals->lag_ns);
  json_flag(json, "phases_estimated", loop->phases_estimated);
  bool any_phase = false;
  for (int phase = 0; phase < PHASE_COUNT; phase++) any_phase |= loop->phase_ns[phase] >= 0;
  if (!any_phase) {
    json_raw(json, "phase_ns", "null");
    return;
  }
  json_open(json, "phase_ns", '{');
  for (int phase = 0; phase < PHASE_COUNT; phase++)
    json_measure(json, phase_name(phase), loop->phase_ns[phase]);
  json_close(json, '}');
}

static void put_loop(struct reporter *reporter, const struct overview *overview,
                     const struct loop_overview *loop) {
  struct json *json = &reporter->json;
  const struct loop_status *status = loop->status;
  json_open_line(json);
  json_whole(json, "id", status->loop.id);
  json_measure(json, "pid", status->process->pid);
  json_measure(json, "tid", status->loop.tid);
  json_text(json, "name", status->loop.name);
  json_text(json, "process_name", status->process->name);
  json_text(json, "runtime", status->process->runtime);
  json_whole(json, "process", status->loop.process);
  json_whole(json, "start_ns", status->loop.start_ns);
  json_measure(json, "end_ns", status->loop.end_ns);
  json_text(json, "handles", status->loop.handles);
  json_whole(json, "stalls", loop->stalls);
  put_loop_figures(json, loop);
  json_loop_profile(json, overview, loop);
  json_handles(json, overview, status->loop.id);
  const struct episode *now = overview->instant ? overview_episode_of(overview, status->loop.id) : NULL;
  if (now) {
    put_phase(json, now->phase);
    json_request(json, "request", trace_request(reporter->trace, now->request));
    put_stack(reporter, now->stack);
  }
  json_close(json, '}');
}

static void put_outstanding(struct reporter *reporter, int64_t process) {
  struct json *json = &reporter->json;
  g_autoptr(GArray) list = trace_outstanding_work(reporter->trace, process, MOST_OUTSTANDING);
  json_open(json, "outstanding", '[');
  EACH (struct work, work, list) {
    json_open(json, NULL, '{');
    json_text(json, "kind", work->kind);
    json_text(json, "detail", work->detail);
    json_measure(json, "worker", work->worker ? work->worker : UNMEASURED);
    json_measure(json, "queued_ns", work->queued_ns);
    json_measure(json, "started_ns", work->started_ns);
    json_measure(json, "finished_ns", work->finished_ns);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void put_pool(struct reporter *reporter, const struct pool_overview *pool) {
  struct json *json = &reporter->json;
  json_open_line(json);
  json_measure(json, "pid", pool->process->pid);
  json_measure(json, "threads", pool->process->pool_threads);
  json_measure(json, "max_queued", pool->max_queued);
  json_measure(json, "queued", pool->queued);
  json_measure(json, "running", pool->running);
  json_flag(json, "partial", pool->partial);
  json_open(json, "work", '[');
  EACH (struct work_kind, kind, pool->kinds) {
    json_open(json, NULL, '{');
    json_text(json, "kind", kind->kind);
    json_whole(json, "count", kind->count);
    json_whole(json, "outstanding", kind->outstanding);
    put_percentiles(json, "wait_ns", kind->wait_ns);
    put_percentiles(json, "run_ns", kind->run_ns);
    json_close(json, '}');
  }
  json_close(json, ']');
  put_outstanding(reporter, pool->status->process);
  json_close(json, '}');
}

static void put_ids(struct json *json, const char *key, const GArray *ids) {
  json_open(json, key, '[');
  EACH (int64_t, id, ids) json_whole(json, NULL, *id);
  json_close(json, ']');
}

static void put_requests(struct json *json, const GArray *requests) {
  json_open(json, "requests", '[');
  EACH (struct finding_request, served, requests) {
    json_open(json, NULL, '{');
    json_request_fields(json, &served->request);
    json_whole(json, "count", served->count);
    json_whole(json, "total_ns", served->total_ns);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void put_parts(struct reporter *reporter, const GArray *parts) {
  struct json *json = &reporter->json;
  json_open(json, "parts", '[');
  EACH (struct finding_part, sum, parts) {
    json_open(json, NULL, '{');
    json_text(json, "cause", sum->part.cause);
    json_share(json, "share", sum->share);
    json_text(json, "detail", sum->part.detail);
    json_text(json, "package", sum->part.package);
    json_frame(json, "culprit", trace_frame(reporter->trace, sum->part.culprit));
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void put_finding(struct reporter *reporter, const struct finding *finding) {
  struct json *json = &reporter->json;
  json_open_line(json);
  json_text(json, "cause", finding->cause);
  json_text(json, "kind", episode_kind_names[finding->kind]);
  json_whole(json, "count", finding->count);
  json_whole(json, "total_ns", finding->total_ns);
  json_whole(json, "max_ns", finding->max_ns);
  json_flag(json, "ongoing", finding->ongoing);
  put_phase(json, finding->phase);
  json_text(json, "detail", finding->detail);
  json_frame(json, "culprit", trace_frame(reporter->trace, finding->culprit));
  json_text(json, "advice", finding->advice);
  json_text(json, "package", finding->package);
  json_text(json, "trigger", finding->trigger);
  json_text(json, "task", finding->task);
  json_measure(json, "most_waiting", finding->most_waiting);
  put_requests(json, finding->requests);
  put_parts(reporter, finding->parts);
  put_ids(json, "episodes", finding->episodes);
  put_ids(json, "within", finding->within);
  json_close(json, '}');
}

static void put_processes(struct json *json, const struct overview *overview) {
  size_t count;
  const struct process *processes = trace_processes(overview->trace, &count);
  json_open(json, "processes", '[');
  for (size_t i = 0; i < count; i++) {
    const struct process *process = &processes[i];
    json_open_line(json);
    json_whole(json, "id", process->id);
    json_measure(json, "pid", process->pid);
    json_text(json, "name", process->name);
    json_text(json, "command", process->command);
    json_text(json, "runtime", process->runtime);
    json_text(json, "libuv", process->libuv);
    json_text(json, "source", source_names[process->source]);
    json_text(json, "note", process->note);
    json_whole(json, "start_ns", process->start_ns);
    json_measure(json, "end_ns", process->end_ns);
    json_measure(json, "exit_code", process->exit_code);
    json_measure(json, "exit_signal", process->exit_signal);
    json_vitals(json, overview, process->id);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void put_stretches(struct json *json, const struct overview *overview) {
  json_open(json, "stretches", '[');
  EACH (struct stretch, stretch, overview->stretches) {
    json_open_line(json);
    json_text(json, "kind", stretch_kind_names[stretch->kind]);
    json_measure(json, "process", stretch->process ? stretch->process : UNMEASURED);
    json_whole(json, "start_ns", stretch->start_ns);
    json_whole(json, "end_ns", stretch->end_ns);
    json_measure(json, "count", stretch->kind == STRETCH_LOST ? stretch->count : UNMEASURED);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void put_recording(struct json *json, const struct overview *overview) {
  const struct recording *recording = overview->recording;
  json_flag(json, "complete", recording->complete && !trace_damage(overview->trace));
  json_text(json, "started_at", format_iso(recording, 0).text);
  json_whole(json, "started_monotonic_ns", recording->started_monotonic_ns);
  json_whole(json, "duration_ns", recording->duration_ns);
  json_whole(json, "lost_events", recording->lost_events);
  json_whole(json, "from_ns", overview->span.from_ns);
  json_whole(json, "to_ns", overview->span.to_ns);
  json_whole(json, "reach_ns", trace_reach_ns(overview->trace));
  json_measure(json, "threshold_ns", recording->threshold_ns);
  json_text(json, "target", recording->target);
  json_text(json, "ending", recording->ending);
  json_measure(json, "target_cost_ns", recording->target_cost_ns);
  json_measure(json, "collector_cost_ns", recording->collector_cost_ns);
  json_open(json, "notes", '[');
  for (guint i = 0; i < overview->notes->len; i++) json_text(json, NULL, overview->notes->pdata[i]);
  json_close(json, ']');
}

static void put_coverage(struct json *json, const struct coverage *coverage) {
  static const char *const names[ASPECT_COUNT] = {[ASPECT_STALLS] = "stalls",
                                                  [ASPECT_LAG] = "lag",
                                                  [ASPECT_PHASES] = "phases",
                                                  [ASPECT_WORK] = "work",
                                                  [ASPECT_PROFILE] = "profile"};
  json_open(json, "gaps", '{');
  for (int aspect = 0; aspect < ASPECT_COUNT; aspect++) json_text(json, names[aspect], coverage->gap[aspect]);
  json_close(json, '}');
}

static struct reporter reporter_begin(struct trace *trace, FILE *stream) {
  struct reporter reporter = {json_begin(stream), trace, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              true};
  json_open(&reporter.json, NULL, '{');
  return reporter;
}

static char *reporter_end(struct reporter *reporter) {
  g_hash_table_unref(reporter->stacks);
  json_close(&reporter->json, '}');
  return json_end(&reporter->json);
}

void report_print_json(struct trace *trace, struct range range, FILE *stream) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  struct reporter reporter = reporter_begin(trace, stream);
  struct json *json = &reporter.json;
  reporter.any_watched = false;
  EACH (struct loop_overview, loop, overview.loops) reporter.any_watched |= loop->watched;
  put_recording(json, &overview);
  put_coverage(json, &overview.coverage);
  json_open(json, "findings", '[');
  EACH (struct finding, finding, overview.findings) put_finding(&reporter, finding);
  json_close(json, ']');
  json_profile(json, "profile", &overview);
  json_open(json, "loops", '[');
  EACH (struct loop_overview, loop, overview.loops) put_loop(&reporter, &overview, loop);
  json_close(json, ']');
  json_open(json, "pools", '[');
  EACH (struct pool_overview, pool, overview.pools) put_pool(&reporter, pool);
  json_close(json, ']');
  put_processes(json, &overview);
  put_stretches(json, &overview);
  put_episodes(&reporter, &overview, "stalls", true);
  put_episodes(&reporter, &overview, "episodes", false);
  json_text(json, "damage", trace_damage(trace));
  reporter_end(&reporter);
}

char *report_episode_json(struct trace *trace, int64_t id) {
  struct episode episode;
  trace_refresh(trace);
  if (!trace_episode(trace, id, &episode)) return NULL;
  struct reporter reporter = reporter_begin(trace, NULL);
  const struct process *process = trace_process(trace, episode.process);
  put_episode(&reporter, &episode);
  json_text(&reporter.json, "process_name", process ? process->name : NULL);
  json_text(&reporter.json, "command", process ? process->command : NULL);
  json_text(&reporter.json, "trace", trace_path(trace));
  return reporter_end(&reporter);
}
