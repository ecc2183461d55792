// There are about ten events for each tick, so these are put together by hand in one buffer.
#include <string.h>

#include "trace/each.h"
#include "viewer/export/export.h"
#include "viewer/json.h"
#include "viewer/text.h"
#include "viewer/wording.h"

// No event, apart from the names in it, is longer than EVENT_BYTES.
enum { BUFFER_BYTES = 1 << 18, EVENT_BYTES = 512 };

// Tracks that are no thread get ids above any that Linux gives.
enum { FIRST_MADE_UP_TID = 1 << 23 };

struct track {
  char text[48];  // its "pid" and "tid"
  size_t length;
};

struct exporter {
  struct trace *trace;
  FILE *stream;
  char *buffer, *at;
  GString *scratch;
  int32_t next_tid;
  // Of the process or loop being written.
  const struct process *process;
  struct track track;
  int32_t depth[DEPTH_COUNT];
  char *counter_names[DEPTH_COUNT];
  struct pool_depth pool_depth;
  int32_t first_worker_tid, workers;
};

static void flush(struct exporter *out) {
  fwrite(out->buffer, 1, (size_t)(out->at - out->buffer), out->stream);
  out->at = out->buffer;
}

static void put_bytes(struct exporter *out, const char *bytes, size_t size) {
  out->at = mempcpy(out->at, bytes, size);
}
#define PUT(out, literal) put_bytes(out, literal, sizeof(literal) - 1)

static void put_long(struct exporter *out, const char *text, size_t size) {
  if (out->at + size + EVENT_BYTES > out->buffer + BUFFER_BYTES) flush(out);
  put_bytes(out, text, MIN(size, BUFFER_BYTES - EVENT_BYTES));
}

static void put_quoted(struct exporter *out, const char *untrusted) {
  json_append_quoted(g_string_truncate(out->scratch, 0), untrusted ? untrusted : "");
  put_long(out, out->scratch->str, out->scratch->len);
}

static void put_number(struct exporter *out, int64_t value) {
  if (value < 0) *out->at++ = '-';
  out->at = json_put_digits(out->at, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_microseconds(struct exporter *out, int64_t ns) {
  uint64_t whole = (uint64_t)MAX(ns, 0);
  char *point = json_put_digits(out->at, whole / 1000);
  out->at = json_put_digits(point, 1000 + whole % 1000);
  *point = '.';
}

static struct track track_of(int32_t pid, int32_t tid) {
  struct track track;
  track.length = (size_t)snprintf(track.text, sizeof track.text, "\"pid\":%d,\"tid\":%d,\"ts\":", pid, tid);
  return track;
}

// Leaves the event at the value of its name.
static void begin_event(struct exporter *out, char type, const struct track *track, int64_t time_ns) {
  if (out->at + EVENT_BYTES > out->buffer + BUFFER_BYTES) flush(out);
  PUT(out, "},\n{\"ph\":\"?\",");
  out->at[-3] = type;
  put_bytes(out, track->text, track->length);
  put_microseconds(out, time_ns);
  PUT(out, ",\"name\":");
}

static void put_duration(struct exporter *out, int64_t ns) {
  PUT(out, ",\"dur\":");
  put_microseconds(out, ns);
}

static void name_track(struct exporter *out, const struct track *track, const char *what, const char *name) {
  begin_event(out, 'M', track, 0);
  put_quoted(out, what);
  PUT(out, ",\"args\":{\"name\":");
  put_quoted(out, name);
  PUT(out, "}");
}

static struct track add_track(struct exporter *out, int32_t pid, const char *name) {
  struct track track = track_of(pid, out->next_tid++);
  name_track(out, &track, "thread_name", name);
  return track;
}

static void put_counter(struct exporter *out, const char *name, int64_t time_ns, int64_t value) {
  begin_event(out, 'C', &out->track, time_ns);
  put_quoted(out, name);
  PUT(out, ",\"args\":{\"value\":");
  put_number(out, value);
  PUT(out, "}");
}

static void put_if_changed(struct exporter *out, const char *name, int64_t time_ns, int32_t *known,
                           int32_t value) {
  if (value >= 0 && value != *known) put_counter(out, name, time_ns, *known = value);
}

static bool put_tick(void *context, const struct tick *tick) {
  struct exporter *out = context;
  int64_t time_ns = tick->start_ns;
  begin_event(out, 'X', &out->track, time_ns);
  PUT(out, "\"tick\"");
  put_duration(out, tick_end_ns(tick) - time_ns);
  PUT(out, ",\"args\":{\"lag_ns\":");
  put_number(out, tick->lag_ns);
  PUT(out, "}");
  for (int segment = 0; segment < SEGMENT_COUNT; time_ns += tick->segment_ns[segment++]) {
    if (tick->segment_ns[segment] == 0) continue;
    const char *name = segment == SEGMENT_UNPHASED ? "busy" : phase_name(segment_phase(segment));
    begin_event(out, 'X', &out->track, time_ns);
    PUT(out, "\"");
    out->at = stpcpy(out->at, name);
    PUT(out, "\"");
    put_duration(out, tick->segment_ns[segment]);
  }
  for (int depth = 0; depth < DEPTH_COUNT; depth++)
    put_if_changed(out, out->counter_names[depth], tick->start_ns, &out->depth[depth], tick->depth[depth]);
  return !ferror_unlocked(out->stream);
}

static void put_episodes(struct exporter *out, int32_t pid, const char *title, const GArray *episodes) {
  if (!episodes) return;
  struct track track = add_track(out, pid, title);
  EACH (struct episode, episode, episodes) {
    const struct frame *culprit = trace_frame(out->trace, episode->culprit);
    g_autofree char *frame = culprit ? wording_frame(culprit, false) : NULL;
    g_autofree char *name = g_strconcat(wording_kind(episode->kind), ": ", episode->cause, NULL);
    begin_event(out, 'X', &track, episode->start_ns);
    put_quoted(out, name);
    // One that began before the recording is cut at its start.
    put_duration(out, episode->duration_ns + MIN(episode->start_ns, 0));
    PUT(out, ",\"args\":{\"culprit\":");
    put_quoted(out, frame);
    g_autofree char *request = wording_request(trace_request(out->trace, episode->request));
    const char *const more[][2] = {{"package", episode->package}, {"request", request},
                                   {"trigger", episode->trigger}, {"task", episode->task},
                                   {"detail", episode->detail},   {"advice", episode->advice}};
    for (size_t i = 0; i < G_N_ELEMENTS(more); i++) {
      if (!more[i][1]) continue;
      PUT(out, ",");
      put_quoted(out, more[i][0]);
      PUT(out, ":");
      put_quoted(out, more[i][1]);
    }
    PUT(out, "}");
  }
}

static void put_loop(struct exporter *out, const struct loop_status *status, struct range range,
                     const GArray *episodes) {
  const char *name = status->loop.name ? status->loop.name : "loop";
  g_autofree char *title = g_strconcat(name, " stalls", NULL);
  out->track = track_of(status->process->pid, status->loop.tid);
  name_track(out, &out->track, "thread_name", name);
  for (int depth = 0; depth < DEPTH_COUNT; depth++) {
    out->depth[depth] = UNMEASURED;
    out->counter_names[depth] = g_strdup_printf("%s %d %s", name, status->loop.tid, depth_name(depth));
  }
  trace_visit_ticks(out->trace, status->loop.id, range, put_tick, out);
  for (int depth = 0; depth < DEPTH_COUNT; depth++) g_free(out->counter_names[depth]);
  put_episodes(out, status->process->pid, title, episodes);
}

// Each step of an arrow binds to the slice around it.
static void put_flow(struct exporter *out, char type, const struct track *track, int64_t time_ns,
                     int64_t id) {
  begin_event(out, type, track, time_ns);
  PUT(out, "\"work\",\"cat\":\"work\",\"bp\":\"e\",\"id\":");
  put_number(out, id);
}

static bool put_work(void *context, const struct work *work) {
  struct exporter *out = context;
  if (work->started_ns < 0 || work->worker < 1 || work->worker > out->workers) return true;
  int64_t present_ns =
      out->process->end_ns >= 0 ? out->process->end_ns : trace_recording(out->trace)->duration_ns;
  struct track worker = track_of(out->process->pid, out->first_worker_tid + work->worker - 1);
  begin_event(out, 'X', &worker, work->started_ns);
  put_quoted(out, work->kind);
  put_duration(out, (work->finished_ns >= 0 ? work->finished_ns
                     : work->closed         ? 0
                                            : present_ns) -
                        work->started_ns);
  if (work->detail) {
    PUT(out, ",\"args\":{\"detail\":");
    put_quoted(out, work->detail);
    PUT(out, "}");
  }
  const struct loop_status *loop = trace_loop(out->trace, work->loop);
  if (!loop || (work->queued_ns < 0 && work->called_back_ns < 0)) return true;
  struct track thread = track_of(out->process->pid, loop->loop.tid);
  if (work->queued_ns >= 0) put_flow(out, 's', &thread, work->queued_ns, work->id);
  bool middle = work->queued_ns >= 0 && work->called_back_ns >= 0;
  put_flow(out, (char)(middle ? 't' : work->queued_ns < 0 ? 's' : 'f'), &worker, work->started_ns, work->id);
  if (work->called_back_ns >= 0) put_flow(out, 'f', &thread, work->called_back_ns, work->id);
  return !ferror_unlocked(out->stream);
}

static bool put_pool_depth(void *context, const struct pool_depth *depth) {
  struct exporter *out = context;
  put_if_changed(out, "pool queued", depth->time_ns, &out->pool_depth.queued, depth->queued);
  put_if_changed(out, "pool running", depth->time_ns, &out->pool_depth.running, depth->running);
  put_if_changed(out, "pool finished", depth->time_ns, &out->pool_depth.finished, depth->finished);
  return !ferror_unlocked(out->stream);
}

static bool put_vitals(void *context, const struct vitals *vitals) {
  struct exporter *out = context;
  for (int vital = 0; vital < VITAL_COUNT; vital++)
    if (vitals->value[vital] >= 0) put_counter(out, vital_name(vital), vitals->time_ns, vitals->value[vital]);
  return !ferror_unlocked(out->stream);
}

static void put_process(struct exporter *out, const struct process *process, struct range range,
                        const GArray *faults) {
  out->process = process;
  out->track = track_of(process->pid, process->pid);
  name_track(out, &out->track, "process_name", process->name ? process->name : process->command);
  trace_visit_vitals(out->trace, process->id, range, put_vitals, out);
  put_episodes(out, process->pid, "findings", faults);
  const struct pool_status *pool = trace_pool(out->trace, process->id);
  if (!pool) return;
  out->first_worker_tid = out->next_tid;
  out->workers = pool->workers;
  for (int32_t worker = 1; worker <= pool->workers; worker++) {
    g_autofree char *name = g_strdup_printf("worker %d", worker);
    add_track(out, process->pid, name);
  }
  trace_visit_work(out->trace, process->id, range, put_work, out);
  out->pool_depth = (struct pool_depth){0, UNMEASURED, UNMEASURED, UNMEASURED};
  trace_visit_pool_depths(out->trace, process->id, range, put_pool_depth, out);
}

// For spans that need not nest with anything.
static void put_free_span(struct exporter *out, const char *name, int64_t start_ns, int64_t end_ns) {
  for (int end = 0; end < 2; end++) {
    begin_event(out, end ? 'e' : 'b', &out->track, end ? end_ns : start_ns);
    put_quoted(out, name);
    PUT(out, ",\"cat\":\"span\",\"id\":");
    put_number(out, out->next_tid);
  }
  out->next_tid++;
}

static void select_process(struct exporter *out, int64_t id) {
  const struct process *process = trace_process(out->trace, id);
  out->track = process ? track_of(process->pid, process->pid) : track_of(0, 0);
}

static bool put_annotation(void *context, const struct annotation *annotation) {
  struct exporter *out = context;
  select_process(out, annotation->process);
  if (annotation->counter)
    put_counter(out, annotation->name, annotation->time_ns, annotation->value);
  else
    put_free_span(out, annotation->name, annotation->time_ns, annotation->time_ns + annotation->value);
  return !ferror_unlocked(out->stream);
}

// By loop, and for a pool by its process's id negated.
static GHashTable *group_episodes(struct trace *trace, struct range range) {
  GHashTable *groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  g_autoptr(GArray) episodes = trace_episodes(trace, 0, range, SIZE_MAX);
  EACH (struct episode, episode, episodes) {
    void *key = GSIZE_TO_POINTER(episode->loop ? episode->loop : -episode->process);
    if (!g_hash_table_contains(groups, key))
      g_hash_table_insert(groups, key, g_array_new(false, false, sizeof *episode));
    g_array_append_vals(g_hash_table_lookup(groups, key), episode, 1);
  }
  return groups;
}

void export_perfetto(const struct export *export) {
  static const char *const stretch_names[] = {
      [STRETCH_LOST] = "events lost", [STRETCH_SAMPLED] = "sampled", [STRETCH_WATCHED] = "watched"};
  struct trace *trace = export->trace;
  struct range range = export->range;
  const struct loop_status *only = trace_loop(trace, export->loop);
  g_autofree char *buffer = g_malloc(BUFFER_BYTES);
  g_autoptr(GString) scratch = g_string_new(NULL);
  g_autoptr(GHashTable) episodes = group_episodes(trace, range);
  struct exporter out = {trace, export->stream, buffer, buffer, scratch, .next_tid = FIRST_MADE_UP_TID};
  // Each event closes the one before it.
  PUT(&out,
      "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
      "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_name\",\"args\":{\"name\":"
      "\"loopscope\"}");
  size_t count;
  const struct loop_status *loops = trace_loops(trace, &count);
  for (size_t i = 0; i < count; i++)
    if (!only || only == &loops[i])
      put_loop(&out, &loops[i], range, g_hash_table_lookup(episodes, GSIZE_TO_POINTER(loops[i].loop.id)));
  const struct process *processes = trace_processes(trace, &count);
  for (size_t i = 0; i < count; i++)
    if (!only || only->process->id == processes[i].id)
      put_process(&out, &processes[i], range,
                  g_hash_table_lookup(episodes, GSIZE_TO_POINTER(-processes[i].id)));
  trace_visit_annotations(trace, only ? only->process->id : 0, range, put_annotation, &out);
  g_autoptr(GArray) stretches = trace_stretches(trace, range);
  EACH (struct stretch, stretch, stretches) {
    if (only && stretch->process && stretch->process != only->process->id) continue;
    select_process(&out, stretch->process);
    put_free_span(&out, stretch_names[stretch->kind], stretch->start_ns, stretch->end_ns);
  }
  PUT(&out, "}]}\n");
  flush(&out);
}
