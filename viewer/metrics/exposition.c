#include "viewer/metrics/exposition.h"

#include <math.h>
#include <string.h>

#include "trace/each.h"
#include "viewer/text.h"

#define UTILIZATION_WINDOW_NS (10 * NS_PER_S)
enum { MOST_LOOPS = 256, MOST_NAMES = 64, MOST_TOTALS = 2048, LONGEST_LABEL = 120 };

// clang-format off
#define FAMILIES(X) \
  X(LAG, histogram, "loop_lag_seconds", "Lag weighted by time: each bucket counts milliseconds of the loop's life.") \
  X(UTILIZATION, gauge, "loop_utilization_ratio", "The share of the last ten seconds that the loop was busy.") \
  X(BUSY, counter, "loop_busy_seconds_total", "Time in callbacks and in the loop itself.") \
  X(IDLE, counter, "loop_idle_seconds_total", "Time spent waiting for events.") \
  X(PHASE, counter, "loop_phase_seconds_total", "Busy time by phase; unknown where phases were not traced.") \
  X(TICKS, counter, "loop_ticks_total", "Iterations of the loop.") \
  X(DEPTH, gauge, "loop_depth", "The loop's queues and handles at its latest tick.") \
  X(STALLED, gauge, "loop_stalled_seconds", "How long the stall under way has lasted; 0 if there is none.") \
  X(POOL_WAIT, histogram, "pool_wait_seconds", "How long finished work waited for a worker.") \
  X(POOL_DEPTH, gauge, "pool_depth", "Work that is queued, running, or finished and awaiting its callback.") \
  X(POOL_THREADS, gauge, "pool_threads", "Workers in the threadpool.") \
  X(STALLS, counter, "stalls_total", "Stalls that have ended.") \
  X(STALL_TIME, counter, "stall_seconds_total", "The length of the stalls that have ended.") \
  X(FAULTS, counter, "faults_total", "Findings with no stall, such as a saturated pool, that have ended.") \
  X(ONGOING, gauge, "findings_ongoing", "Stalls and faults under way.") \
  X(RESIDENT, gauge, "process_resident_bytes", "Resident memory.") \
  X(MEMORY_LIMIT, gauge, "process_memory_limit_bytes", "The memory limit of the process's cgroup.") \
  X(HEAP, gauge, "process_heap_bytes", "The interpreter's heap, of the main loop.") \
  X(HEAP_LIMIT, gauge, "process_heap_limit_bytes", "What that heap may grow to.") \
  X(GC, counter, "process_gc_seconds_total", "The loops' time in garbage collection, estimated from samples.") \
  X(MAJOR_FAULTS, counter, "process_major_faults_total", "Page faults that waited for a disk.") \
  X(THROTTLED, counter, "process_throttled_seconds_total", "Time for which a CPU quota held back its cgroup.") \
  X(DESCRIPTORS, gauge, "process_descriptors", "Open file descriptors.") \
  X(DESCRIPTOR_LIMIT, gauge, "process_descriptor_limit", "The most that it may open.") \
  X(CONNECTIONS, gauge, "process_connections", "Open connections.") \
  X(UNSENT, gauge, "process_unsent_bytes", "What the program has queued for its connections.") \
  X(TIMERS, gauge, "process_timers", "The interpreter's timers.") \
  X(PROCESS, gauge, "process_info", "What each traced process is.") \
  X(LOOPS, gauge, "loops", "Live loops. Only the first 256 have series of their own.") \
  X(LOST, counter, "lost_events_total", "Events that were dropped.") \
  X(TARGET_COST, counter, "target_cpu_seconds_total", "CPU time that tracing took from the targets, estimated.") \
  X(COLLECTOR_COST, counter, "collector_cpu_seconds_total", "CPU time of the collector.") \
  X(RECORDED, counter, "recorded_seconds_total", "The length of the recording.")
// clang-format on

#define FAMILY_ID(id, type, name, help) id,
#define FAMILY_ROW(id, type, name, help) {#type, "loopscope_" name, help},
enum family_id { FAMILIES(FAMILY_ID) FAMILY_COUNT };
static const struct family { const char *type, *name, *help; } families[] = {FAMILIES(FAMILY_ROW)};

static const struct vital_family {
  enum family_id id;
  double unit;
} vital_families[VITAL_COUNT] = {[VITAL_RESIDENT_BYTES] = {RESIDENT, 1},
                                 [VITAL_MEMORY_LIMIT_BYTES] = {MEMORY_LIMIT, 1},
                                 [VITAL_HEAP_BYTES] = {HEAP, 1},
                                 [VITAL_HEAP_LIMIT_BYTES] = {HEAP_LIMIT, 1},
                                 [VITAL_GC_NS] = {GC, 1e9},
                                 [VITAL_MAJOR_FAULTS] = {MAJOR_FAULTS, 1},
                                 [VITAL_THROTTLED_NS] = {THROTTLED, 1e9},
                                 [VITAL_DESCRIPTORS] = {DESCRIPTORS, 1},
                                 [VITAL_DESCRIPTOR_LIMIT] = {DESCRIPTOR_LIMIT, 1},
                                 [VITAL_CONNECTIONS] = {CONNECTIONS, 1},
                                 [VITAL_UNSENT_BYTES] = {UNSENT, 1},
                                 [VITAL_TIMERS] = {TIMERS, 1}};

static const double bounds_s[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10};

struct exposition {
  GHashTable *highest;  // of the last scrape, by series
};

struct scrape {
  struct trace *trace;
  GHashTable *previous, *series;
  GString *texts[FAMILY_COUNT];
  GArray *ongoing;
  GHashTable *names;  // of live processes
};

static double seconds(int64_t ns) {
  return (double)ns / 1e9;
}

// `labels` has a comma before each. A negative value was not measured, and a series is given once. The open
// tick can turn out slightly shorter than it looked, and a counter that fell by that much would read as a
// restart.
static void sample(struct scrape *scrape, enum family_id id, const char *suffix, const char *labels,
                   double value) {
  char *series = *labels ? g_strdup_printf("%s%s{%s}", families[id].name, suffix, labels + 1)
                         : g_strconcat(families[id].name, suffix, NULL);
  if (!(value >= 0) || g_hash_table_contains(scrape->series, series)) {
    g_free(series);
    return;
  }
  const double *before = g_hash_table_lookup(scrape->previous, series);
  if (before && !g_str_equal(families[id].type, "gauge")) value = MAX(value, *before);
  g_string_append_printf(scrape->texts[id], "%s %.15g\n", series, value);
  g_hash_table_insert(scrape->series, series, g_memdup2(&value, sizeof value));
}

static char *with_label(const char *labels, const char *name, const char *untrusted) {
  g_autofree char *safe = text_safe(untrusted);
  if (g_utf8_strlen(safe, -1) > LONGEST_LABEL) *g_utf8_offset_to_pointer(safe, LONGEST_LABEL) = '\0';
  g_autoptr(GString) value = g_string_new(safe);
  g_string_replace(value, "\\", "\\\\", 0);
  g_string_replace(value, "\"", "\\\"", 0);
  return g_strdup_printf("%s,%s=\"%s\"", labels, name, value->str);
}

static char *with_process(const char *labels, const char *name) {
  return name && *name ? with_label(labels, "process", name) : g_strdup(labels);
}

static void labelled(struct scrape *scrape, enum family_id id, const char *labels, const char *name,
                     const char *text, double value) {
  g_autofree char *all = with_label(labels, name, text);
  sample(scrape, id, "", all, value);
}

static void sample_histogram(struct scrape *scrape, enum family_id id, const char *labels,
                             const double *within, double count, double sum) {
  for (size_t i = 0; i <= G_N_ELEMENTS(bounds_s); i++) {
    bool last = i == G_N_ELEMENTS(bounds_s);
    g_autofree char *all =
        last ? with_label(labels, "le", "+Inf") : g_strdup_printf("%s,le=\"%g\"", labels, bounds_s[i]);
    sample(scrape, id, "_bucket", all, last ? count : CLAMP(within[i], 0, count));
  }
  sample(scrape, id, "_sum", labels, sum);
  sample(scrape, id, "_count", labels, count);
}

// A histogram's counts must be whole numbers.
static double whole_milliseconds(int64_t ns) {
  return floor((double)ns / 1e6);
}

static void sample_lag(struct scrape *scrape, const struct loop_status *loop, const char *labels) {
  struct histogram delays;
  struct loop_totals totals;
  trace_loop_totals(scrape->trace, loop->loop.id, ALL_TIME, &totals, &delays);
  int64_t observed_ns = totals.busy_ns + totals.state_ns[PHASE_WAIT];
  double within[G_N_ELEMENTS(bounds_s)];
  for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
    within[i] = whole_milliseconds(observed_ns - histogram_time_above(&delays, (int64_t)(bounds_s[i] * 1e9)));
  sample_histogram(scrape, LAG, labels, within, whole_milliseconds(observed_ns),
                   histogram_lag_integral(&delays) / 1e15);
}

static double recent_utilization(struct trace *trace, int64_t loop) {
  struct loop_column columns[10];
  int64_t busy_ns = 0, idle_ns = 0, width_ns = UTILIZATION_WINDOW_NS / (int64_t)G_N_ELEMENTS(columns);
  int64_t from_ns = (trace_recording(trace)->duration_ns / width_ns + 1) * width_ns - UTILIZATION_WINDOW_NS;
  trace_loop_columns(trace, loop, (struct grid){from_ns, width_ns, G_N_ELEMENTS(columns)}, columns);
  for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
    for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) busy_ns += columns[i].state_ns[phase];
    idle_ns += columns[i].state_ns[PHASE_WAIT];
  }
  return busy_ns + idle_ns > 0 ? (double)busy_ns / (double)(busy_ns + idle_ns) : UNMEASURED;
}

static void sample_loop(struct scrape *scrape, const struct loop_status *loop, const char *process_labels) {
  g_autofree char *thread = g_strdup_printf("%s,tid=\"%d\"", process_labels, loop->loop.tid);
  g_autofree char *labels = with_label(thread, "loop", loop->loop.name);
  const struct loop_totals *totals = &loop->totals;
  sample_lag(scrape, loop, labels);
  sample(scrape, UTILIZATION, "", labels, recent_utilization(scrape->trace, loop->loop.id));
  sample(scrape, BUSY, "", labels, seconds(totals->busy_ns));
  sample(scrape, IDLE, "", labels, seconds(totals->state_ns[PHASE_WAIT]));
  sample(scrape, TICKS, "", labels, (double)totals->ticks);
  bool phased = totals->busy_ns > totals->state_ns[PHASE_UNKNOWN];
  for (int phase = phased ? 0 : PHASE_UNKNOWN; phase <= PHASE_UNKNOWN; phase++)
    labelled(scrape, PHASE, labels, "phase", phase_name(phase), seconds(totals->state_ns[phase]));
  for (int depth = 0; depth < DEPTH_COUNT; depth++)
    labelled(scrape, DEPTH, labels, "of", depth_name(depth), loop->depth[depth]);
  int64_t stalled_ns = 0;
  EACH (struct episode, episode, scrape->ongoing)
    if (episode->loop == loop->loop.id && episode->kind == EPISODE_STALL) stalled_ns = episode->duration_ns;
  sample(scrape, STALLED, "", labels, seconds(stalled_ns));
}

static void sample_process(struct scrape *scrape, const struct process *process, const char *labels) {
  g_autofree char *runtime = with_label(labels, "runtime", process->runtime);
  labelled(scrape, PROCESS, runtime, "command", process->command, 1);
  sample(scrape, POOL_THREADS, "", labels, process->pool_threads);
  struct vitals vitals;
  bool has_vitals = trace_latest_vitals(scrape->trace, process->id, &vitals);
  for (int vital = 0; has_vitals && vital < VITAL_COUNT; vital++)
    if (vital_families[vital].unit > 0)
      sample(scrape, vital_families[vital].id, "", labels,
             (double)vitals.value[vital] / vital_families[vital].unit);
  const struct pool_status *pool = trace_pool(scrape->trace, process->id);
  if (!pool) return;
  struct histogram waits;
  trace_pool_waits(scrape->trace, process->id, &waits);
  double within[G_N_ELEMENTS(bounds_s)];
  for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
    within[i] = (double)histogram_count_within(&waits, (int64_t)(bounds_s[i] * 1e9));
  sample_histogram(scrape, POOL_WAIT, labels, within, (double)waits.count, seconds(waits.sum));
  labelled(scrape, POOL_DEPTH, labels, "of", "queued", pool->now.queued);
  labelled(scrape, POOL_DEPTH, labels, "of", "running", pool->now.running);
  labelled(scrape, POOL_DEPTH, labels, "of", "finished", pool->now.finished);
}

static void sample_live_loops(struct scrape *scrape) {
  size_t count, live = 0;
  const struct loop_status *loops = trace_loops(scrape->trace, &count);
  g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
  for (size_t i = 0; i < count; i++) {
    const struct process *process = loops[i].process;
    if (loops[i].loop.end_ns >= 0 || ++live > MOST_LOOPS) continue;
    g_autofree char *pid = g_strdup_printf(",pid=\"%d\"", process->pid),
                    *labels = with_process(pid, process->name);
    if (process->name && g_hash_table_size(scrape->names) < MOST_NAMES)
      g_hash_table_add(scrape->names, (void *)process->name);
    sample_loop(scrape, &loops[i], labels);
    if (g_hash_table_add(processes, (void *)process)) sample_process(scrape, process, labels);
  }
  sample(scrape, LOOPS, "", "", (double)live);
}

static const char *process_name(struct scrape *scrape, const struct episode *episode) {
  const struct process *process = trace_process(scrape->trace, episode->process);
  return process && process->name ? process->name : "";
}

static void sample_cause(struct scrape *scrape, struct cause_total total) {
  g_autofree char *cause = with_label("", "cause", total.cause), *labels = with_process(cause, total.name);
  sample(scrape, total.kind == EPISODE_STALL ? STALLS : FAULTS, "", labels, (double)total.count);
  if (total.kind == EPISODE_STALL) sample(scrape, STALL_TIME, "", labels, seconds(total.total_ns));
  int ongoing = 0;
  EACH (struct episode, episode, scrape->ongoing)
    ongoing += episode->kind <= EPISODE_FAULT && g_str_equal(episode->cause, total.cause) &&
               g_str_equal(process_name(scrape, episode), total.name);
  sample(scrape, ONGOING, "", labels, ongoing);
}

// Each starts at 0, because Prometheus sees no increase in a counter that first appears at 1.
static void sample_zeros(struct scrape *scrape, const char *name) {
  for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
    sample_cause(scrape,
                 (struct cause_total){.kind = cause < CAUSE_POOL_SATURATED ? EPISODE_STALL : EPISODE_FAULT,
                                      .cause = cause_name(cause),
                                      .name = name});
}

static void sample_recording(struct scrape *scrape) {
  g_autoptr(GArray) totals = trace_cause_totals(scrape->trace);
  g_array_set_size(totals, MIN(totals->len, MOST_TOTALS));
  EACH (struct cause_total, total, totals) sample_cause(scrape, *total);
  EACH (struct episode, episode, scrape->ongoing)
    if (episode->kind <= EPISODE_FAULT)
      sample_cause(
          scrape, (struct cause_total){
                      .kind = episode->kind, .cause = episode->cause, .name = process_name(scrape, episode)});
  sample_zeros(scrape, "");
  EACH_VALUE(const char, name, scrape->names) sample_zeros(scrape, name);
  const struct recording *recording = trace_recording(scrape->trace);
  sample(scrape, LOST, "", "", (double)recording->lost_events);
  sample(scrape, TARGET_COST, "", "", seconds(recording->target_cost_ns));
  sample(scrape, COLLECTOR_COST, "", "", seconds(recording->collector_cost_ns));
  sample(scrape, RECORDED, "", "", seconds(recording->duration_ns));
}

static GHashTable *series_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

struct exposition *exposition_new(void) {
  struct exposition *exposition = g_new(struct exposition, 1);
  exposition->highest = series_new();
  return exposition;
}

void exposition_free(struct exposition *exposition) {
  g_hash_table_unref(exposition->highest);
  g_free(exposition);
}

char *exposition_render(struct exposition *exposition, struct trace *trace) {
  trace_hold(trace);
  g_autoptr(GArray) ongoing = trace_ongoing_episodes(trace);
  g_autoptr(GHashTable) previous = exposition->highest, names = g_hash_table_new(g_str_hash, g_str_equal);
  struct scrape scrape = {trace, previous, exposition->highest = series_new(), .ongoing = ongoing,
                          .names = names};
  for (int id = 0; id < FAMILY_COUNT; id++) scrape.texts[id] = g_string_new(NULL);
  sample_live_loops(&scrape);
  sample_recording(&scrape);
  trace_release(trace);
  GString *text = g_string_new(NULL);
  for (int id = 0; id < FAMILY_COUNT; id++) {
    const struct family *family = &families[id];
    g_autofree char *samples = g_string_free(scrape.texts[id], false);
    if (*samples)
      g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n%s", family->name, family->help, family->name,
                             family->type, samples);
  }
  return g_string_free(text, trace_damage(trace) != NULL);
}
