#include "trace/format/schema.h"

// clang-format off
// What format 2 added. `table` is "TABLE" or "TEMP TABLE".
#define TABLES_SINCE_2(table) \
  "CREATE " table " calls(block INTEGER PRIMARY KEY, data);" \
  "CREATE " table " requests(id INTEGER PRIMARY KEY, method, route);" \
  "CREATE " table " parts(episode, position, cause, detail, package, culprit, time_ns," \
  " PRIMARY KEY(episode, position)) WITHOUT ROWID;" \
  "CREATE " table " handle_readings(loop INTEGER PRIMARY KEY, time_ns);" \
  "CREATE " table " handle_groups(loop, position, kind, name, callback, count, waiting, unsent_bytes, silent_ns," \
  " period_ns, repeats, PRIMARY KEY(loop, position)) WITHOUT ROWID;"

static const char upgrade_from_1[] =
  TABLES_SINCE_2("TEMP TABLE")
  "CREATE TEMP VIEW processes AS SELECT *, NULL AS name FROM main.processes;"
  "CREATE TEMP VIEW cause_totals AS SELECT *, '' AS name FROM main.cause_totals;"
  "CREATE TEMP VIEW episodes AS SELECT *, NULL AS request, NULL AS package, NULL AS trigger, NULL AS task,"
  " NULL AS waiting FROM main.episodes;"
  "CREATE TEMP VIEW frames AS SELECT *, NULL AS function_line, NULL AS function_column, NULL AS package,"
  " 0 AS awaiting, 0 AS minified FROM main.frames;";

const char trace_tables[] =
  "CREATE TABLE recording(id INTEGER PRIMARY KEY, started_realtime_ns, started_monotonic_ns, duration_ns,"
  " threshold_ns, lost_events, target_cost_ns, collector_cost_ns, target, ending, complete, reach_ns);"

  "CREATE TABLE processes(id INTEGER PRIMARY KEY, pid, command, runtime, libuv, source, note, start_ns, end_ns,"
  " exit_code, exit_signal, pool_threads, name);"
  "CREATE TABLE threads(id INTEGER PRIMARY KEY, process, tid, name, ticks_estimated, handles, start_ns, end_ns);"
  "CREATE TABLE loop_totals(loop INTEGER PRIMARY KEY, ticks, " STATE_COLUMNS ", " DEPTH_COLUMNS ", max_lag_ns, delays);"
  "CREATE TABLE open_ticks(loop INTEGER PRIMARY KEY, tick, lag_ns, waiting);"
  "CREATE TABLE loop_summaries(loop, scale_ns, start_ns, ticks, " STATE_COLUMNS ", " DEPTH_COLUMNS ","
  " max_lag_ns, max_lag_end_ns, PRIMARY KEY(loop, scale_ns, start_ns)) WITHOUT ROWID;"

  "CREATE TABLE blocks(id INTEGER PRIMARY KEY, owner, series, sealed, start_ns, end_ns, count, data, details);"
  "CREATE INDEX blocks_by_time ON blocks(owner, series, end_ns, start_ns);"
  "CREATE INDEX blocks_unsealed ON blocks(owner, series) WHERE NOT sealed;"

  "CREATE TABLE pools(process INTEGER PRIMARY KEY, workers, max_queued, since_ns, queued, running, finished);"
  "CREATE TABLE work_kinds(id INTEGER PRIMARY KEY, process, kind, count, total_wait_ns, max_wait_ns,"
  " total_run_ns, max_run_ns, waits, runs);"
  "CREATE INDEX work_kinds_by_process ON work_kinds(process);"
  "CREATE TABLE open_work(id INTEGER PRIMARY KEY, process, loop, kind, detail, worker, queued_ns, started_ns,"
  " finished_ns, called_back_ns, cancelled);"

  "CREATE TABLE episodes(id INTEGER PRIMARY KEY, kind, process, loop, start_ns, duration_ns, ongoing,"
  " began_earlier, phase, phase_inferred, cause, detail, advice, running_ns, asleep_ns, runnable_ns, culprit,"
  " stack, samples, request, package, trigger, task, waiting);"
  "CREATE INDEX episodes_by_time ON episodes(start_ns, duration_ns, loop, kind);"
  "CREATE INDEX episodes_ongoing ON episodes(ongoing) WHERE ongoing;"
  "CREATE TABLE cause_totals(cause, count, total_ns, kind, name, PRIMARY KEY(name, cause, kind)) WITHOUT ROWID;"
  "CREATE TABLE samples(episode, stack, state, count, PRIMARY KEY(episode, stack, state)) WITHOUT ROWID;"
  "CREATE TABLE frames(id INTEGER PRIMARY KEY, kind, application, function, file, line, column,"
  " function_line, function_column, package, awaiting, minified);"
  "CREATE TABLE stacks(id INTEGER PRIMARY KEY, frames);"

  "CREATE TABLE stretches(id INTEGER PRIMARY KEY, kind, process, start_ns, end_ns, count);"
  "CREATE TABLE annotations(id INTEGER PRIMARY KEY, process, tid, name, counter, time_ns, value);"
  "CREATE INDEX annotations_by_time ON annotations(time_ns);"
  "CREATE TABLE output(id INTEGER PRIMARY KEY, time_ns, line);"

  TABLES_SINCE_2("TABLE");

#define BUSY "timers_ns + pending_ns + idle_phase_ns + prepare_ns + poll_ns + check_ns + closing_ns + unphased_ns"

const struct view trace_views[] = {
  {"loops",
   "SELECT t.id, process, pid, tid, t.name, runtime, command, t.start_ns, t.end_ns, ticks, " BUSY " AS busy_ns,"
   " wait_ns AS idle_ns, 1.0 * (" BUSY ") / (" BUSY " + wait_ns) AS utilization, max_lag_ns,"
   " p.name AS process_name"
   " FROM threads t JOIN processes p ON p.id = process LEFT JOIN loop_totals ON loop = t.id"},
  {"summaries",
   "SELECT loop, scale_ns, start_ns, ticks, " BUSY " AS busy_ns, " STATE_COLUMNS ", max_lag_ns, " DEPTH_COLUMNS
   " FROM loop_summaries"},
  {"stalls",
   "SELECT e.id, loop, pid, e.start_ns, duration_ns, ongoing, phase, cause, detail, function, file, line, column,"
   " advice, stack, strftime('%Y-%m-%dT%H:%M:%fZ', ((SELECT started_realtime_ns FROM recording) + e.start_ns) / 1000000 / 1e3,"
   " 'unixepoch') AS started_at, p.name AS process_name, method, route, e.package, trigger, task, waiting"
   " FROM episodes e LEFT JOIN processes p ON p.id = process LEFT JOIN frames f ON f.id = culprit"
   " LEFT JOIN requests r ON r.id = request WHERE e.kind = 'stall'"},
  {"stack_frames",
   "SELECT s.id AS stack, j.key AS depth, f.id AS frame, " FRAME_COLUMNS
   " FROM stacks s, json_each(s.frames) j LEFT JOIN frames f ON f.id = j.value"},
  {"handles",
   "SELECT loop, time_ns, h.kind, name, count, waiting, unsent_bytes, silent_ns, period_ns, repeats, function, file,"
   " line FROM handle_groups h JOIN handle_readings USING (loop) LEFT JOIN frames f ON f.id = callback"},
  {NULL, NULL},
};
// clang-format on

const char *const source_names[] = {"probe", "ebpf", "proc", "watch", NULL};
const char *const frame_kind_names[] = {"unreadable", "native", "js", "python", NULL};
const char *const thread_state_names[] = {"running", "asleep", "runnable", "stopped", NULL};
const char *const episode_kind_names[] = {"stall", "fault", "startup", "outside", "parked", "instant", NULL};
const char *const stretch_kind_names[] = {"lost", "sampled", "watched", NULL};
const char *const handle_kind_names[] = {"listener", "connection", "child", "timer", NULL};

const char *handle_kind_name(enum handle_kind kind) {
  return handle_kind_names[kind];
}

const char *schema_upgrade(int format) {
  return format == 1 ? upgrade_from_1 : "";
}

int name_index(const char *const *names, const char *name) {
  for (int i = 0; names[i]; i++)
    if (g_strcmp0(names[i], name) == 0) return i;
  return 0;
}

enum phase phase_named(const char *name) {
  for (int phase = 0; phase < PHASE_STATES; phase++)
    if (g_strcmp0(phase_name(phase), name) == 0) return phase;
  return PHASE_UNKNOWN;
}
