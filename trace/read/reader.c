// Opening, following and copying the file, and its recording and processes.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trace/format/file.h"
#include "trace/read/internal.h"

enum { PATIENCE_MS = 2000, GROWING_WITHIN_S = 3, CACHED_CALL_BLOCKS = 2048 };

const char *reader_text(struct trace *trace, const struct query *row, int column) {
  const char *text = query_text(row, column);
  if (!text) return NULL;
  g_autofree char *cut =
      strnlen(text, LONGEST_TEXT + 1) > LONGEST_TEXT ? g_strndup(text, LONGEST_TEXT) : NULL;
  return g_string_chunk_insert_const(trace->strings, cut ? cut : text);
}

struct range reader_reachable(const struct trace *trace, struct range range) {
  return (struct range){MAX(range.from_ns, trace->reach_ns), range.to_ns};
}

static int compare_ids(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

const void *reader_find(const void *items, size_t count, size_t size, int64_t id) {
  return count ? bsearch(&id, items, count, size, compare_ids) : NULL;
}

struct column_span grid_span(struct grid grid, int64_t start_ns, int64_t end_ns) {
  struct range range = grid_range(grid);
  if (grid.width_ns <= 0 || grid.count == 0 || !touches(range, start_ns, end_ns))
    return (struct column_span){0};
  start_ns = MAX(start_ns, range.from_ns);
  int64_t last_ns = CLAMP(end_ns, start_ns + 1, range.to_ns) - 1;
  return (struct column_span){(size_t)((start_ns - range.from_ns) / grid.width_ns),
                              (size_t)((last_ns - range.from_ns) / grid.width_ns) + 1};
}

struct trace *snapshot_begin(struct trace *trace) {
  if (trace->holds++ == 0) database_run(&trace->database, "BEGIN");
  return trace;
}

void trace_hold(struct trace *trace) {
  trace_refresh(snapshot_begin(trace));
}

void trace_release(struct trace *trace) {
  if (--trace->holds == 0 && !sqlite3_get_autocommit(trace->database.handle))
    database_run(&trace->database, "ROLLBACK");
}

static void forget(struct trace *trace) {
  g_clear_pointer(&trace->processes, g_array_unref);
  if (trace->loops) trace->earlier_loops = g_steal_pointer(&trace->loops);
  g_clear_pointer(&trace->pools, g_array_unref);
  g_hash_table_remove_all(trace->frames);
  g_hash_table_remove_all(trace->requests);
  g_hash_table_remove_all(trace->kind_names);
  g_string_chunk_clear(trace->strings);
  trace->recording.target = trace->recording.ending = NULL;
}

static void read_recording(struct trace *trace) {
  g_auto(scoped_query) row =
      database_query(&trace->database,
                     "SELECT started_realtime_ns, started_monotonic_ns, duration_ns, threshold_ns, "
                     "lost_events, target_cost_ns,"
                     " collector_cost_ns, target, ending, complete, reach_ns FROM recording");
  if (!query_next(&row)) {
    database_fail(&trace->database, "it holds no recording");
    return;
  }
  trace->recording = (struct recording){.started_realtime_ns = MAX(query_integer(&row, 0), 0),
                                        .started_monotonic_ns = query_integer(&row, 1),
                                        .duration_ns = query_time(&row, 2),
                                        .threshold_ns = query_measure(&row, 3),
                                        .lost_events = query_time(&row, 4),
                                        .target_cost_ns = query_measure(&row, 5),
                                        .collector_cost_ns = query_measure(&row, 6),
                                        .target = reader_text(trace, &row, 7),
                                        .ending = reader_text(trace, &row, 8),
                                        .complete = query_integer(&row, 9)};
  trace->reach_ns = query_time(&row, 10);
}

// The writer of format 1 took no lock. One that is stopped holds its lock, but writes nothing.
static bool has_writer(const struct trace *trace) {
  struct stat log;
  return file_stat_log(trace->real_path, &log) && log.st_size > 0 &&
         log.st_mtime + GROWING_WITHIN_S >= time(NULL) &&
         (trace->format == 1 || file_log_is_locked(trace->real_path));
}

bool trace_refresh(struct trace *trace) {
  trace->has_writer = has_writer(trace);  // first, so that one that has just finished does not pass for dead
  int64_t version = database_measure(&trace->database, "PRAGMA data_version");
  if (version == trace->version || version == UNMEASURED) return false;
  trace->version = version;
  forget(trace);
  read_recording(trace);
  return true;
}

static int64_t connect(struct trace *trace, const char *name, int flags) {
  if (!database_open(&trace->database, name, SQLITE_OPEN_READONLY | flags)) return UNMEASURED;
  sqlite3_db_config(trace->database.handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
  sqlite3_busy_timeout(trace->database.handle, PATIENCE_MS);
  database_execute(&trace->database, "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY");
  return database_measure(&trace->database, "PRAGMA application_id");
}

// Returns the file's application id. SQLite cannot make a log's index in a read-only folder, but where there
// is no log either, nothing is writing and it needs none.
static int64_t connect_anywhere(struct trace *trace) {
  int64_t id = connect(trace, trace->real_path, 0);
  int code = sqlite3_errcode(trace->database.handle);
  struct stat log;
  if ((code != SQLITE_READONLY && code != SQLITE_CANTOPEN) || file_stat_log(trace->real_path, &log))
    return id;
  database_close(&trace->database);
  g_autofree char *escaped = g_uri_escape_string(trace->real_path, "/", false);
  g_autofree char *uri = g_strdup_printf("file:%s?immutable=1", escaped);
  return connect(trace, uri, SQLITE_OPEN_URI);
}

static bool open_file(struct trace *trace, GError **error) {
  const char *path = trace->path;
  struct stat status;
  trace->real_path = realpath(path, NULL);
  if (!trace->real_path || stat(path, &status) != 0 || euidaccess(path, R_OK) != 0)
    return fail(error, "cannot open %s: %s; %s", path, g_strerror(errno),
                errno == EACCES ? "a trace is readable by its owner alone" : "check the name");
  int64_t id = S_ISREG(status.st_mode) ? connect_anywhere(trace) : 0;
  if (id != TRACE_APPLICATION_ID &&
      (!trace->database.failure || sqlite3_errcode(trace->database.handle) == SQLITE_NOTADB))
    return fail(error, "cannot open %s: it is not a trace; make one with 'loopscope record'", path);
  int64_t version = database_measure(&trace->database, "PRAGMA user_version");
  if (!trace->database.failure && (version < OLDEST_FORMAT || version > TRACE_FORMAT_VERSION))
    return fail(error,
                "cannot open %s: it has format %" G_GINT64_FORMAT
                " and this loopscope reads formats %d to %d; use the version that recorded it",
                path, version, OLDEST_FORMAT, TRACE_FORMAT_VERSION);
  // A virtual table could stand in for one of ours, and run code of its own on the file's bytes.
  if (database_measure(&trace->database,
                       "SELECT count(*) FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%'") > 0)
    database_fail(&trace->database, "it holds a virtual table");
  trace->format = (int)version;
  if (!trace->database.failure) database_execute(&trace->database, schema_upgrade(trace->format));
  trace_refresh(trace);
  return !trace->database.failure ||
         fail(error, "cannot open %s: %s; if it was cut short or damaged on its way here, copy it again",
              path, trace->database.failure);
}

struct trace *trace_open(const char *path, GError **error) {
  struct trace *trace = g_new(struct trace, 1);
  *trace = (struct trace){.path = g_strdup(path),
                          .version = UNMEASURED,
                          .spare_blocks = g_ptr_array_new_with_free_func(scan_free_block),
                          .strings = g_string_chunk_new(4096),
                          .frames = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .requests = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .kind_names = g_hash_table_new(NULL, NULL)};
  trace->calls = call_cache_new(&trace->database, CACHED_CALL_BLOCKS);
  if (open_file(trace, error)) return trace;
  trace->version = UNMEASURED;
  trace_close(trace);
  return NULL;
}

// Does what the writer could not while we were reading. It fails harmlessly if anyone else has the file open.
static void fold_log(const char *path) {
  struct database database;
  if (database_open(&database, path, SQLITE_OPEN_READWRITE))
    database_execute(&database, "PRAGMA journal_mode = MEMORY");
  database_close(&database);
}

void trace_close(struct trace *trace) {
  if (!trace) return;
  struct stat log;
  bool fold = trace->version != UNMEASURED && file_stat_log(trace->real_path, &log);
  if (fold) trace_refresh(trace);
  fold = fold && !trace_damage(trace) && !trace_growing(trace);
  database_close(&trace->database);
  if (fold) fold_log(trace->real_path);
  forget(trace);
  g_clear_pointer(&trace->earlier_loops, g_array_unref);
  g_hash_table_unref(trace->frames);
  g_hash_table_unref(trace->requests);
  call_cache_free(trace->calls);
  g_hash_table_unref(trace->kind_names);
  g_string_chunk_free(trace->strings);
  g_ptr_array_unref(trace->spare_blocks);
  free(trace->real_path);
  g_free(trace->path);
  g_free(trace);
}

const char *trace_path(const struct trace *trace) {
  return trace->path;
}

const char *trace_damage(const struct trace *trace) {
  return trace->database.failure;
}

bool trace_growing(const struct trace *trace) {
  return !trace->recording.complete && trace->has_writer;
}

sqlite3 *trace_database(struct trace *trace) {
  return trace->database.handle;
}

const struct recording *trace_recording(const struct trace *trace) {
  return &trace->recording;
}

int64_t trace_reach_ns(const struct trace *trace) {
  return trace->reach_ns;
}

int trace_format(const struct trace *trace) {
  return trace->format;
}

static void copy_into(struct trace *trace, struct database *copy) {
  database_execute(copy, "PRAGMA journal_mode = MEMORY");
  sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", trace->database.handle, "main");
  if (backup) sqlite3_backup_step(backup, -1);
  if (!backup || sqlite3_backup_finish(backup) != SQLITE_OK) database_fail(copy, NULL);
  if (copy->failure) return;
  if (trace_growing(trace))
    database_execute(copy,
                     "UPDATE recording SET complete = 1, ending = 'still running when this copy was saved'");
  // The pages came with the original's mark of WAL mode, which the first statement finds and the next
  // removes.
  database_execute(copy, "PRAGMA schema_version; PRAGMA journal_mode = MEMORY");
}

bool trace_save(struct trace *trace, const char *path, bool force, GError **error) {
  g_autofree char *existing = realpath(path, NULL);
  if (g_strcmp0(existing, trace->real_path) == 0)
    return fail(error, "cannot save to %s: it is the trace itself; choose another name", path);
  g_autofree char *created = file_create(path, force, NULL, 0, error);
  if (!created) return false;
  struct database copy;
  if (database_open(&copy, created, SQLITE_OPEN_READWRITE)) copy_into(trace, &copy);
  bool saved =
      !copy.failure || fail(error, "cannot save to %s: %s; choose another place", path, copy.failure);
  database_close(&copy);
  if (!saved) file_remove(created);
  return saved;
}

const struct process *trace_processes(struct trace *trace, size_t *count) {
  if (!trace->processes) {
    trace->processes = g_array_new(false, false, sizeof(struct process));
    g_auto(scoped_query) row = database_query(
        &trace->database,
        "SELECT id, pid, command, runtime, libuv, source, note, start_ns, end_ns, exit_code, exit_signal,"
        " pool_threads, name FROM processes ORDER BY id");
    while (query_next(&row)) {
      struct process process = {.id = query_integer(&row, 0),
                                .pid = query_small(&row, 1),
                                .command = reader_text(trace, &row, 2),
                                .runtime = reader_text(trace, &row, 3),
                                .libuv = reader_text(trace, &row, 4),
                                .source = name_index(source_names, query_text(&row, 5)),
                                .note = reader_text(trace, &row, 6),
                                .start_ns = query_time(&row, 7),
                                .end_ns = query_measure(&row, 8),
                                .exit_code = query_small(&row, 9),
                                .exit_signal = query_small(&row, 10),
                                .pool_threads = query_small(&row, 11),
                                .name = reader_text(trace, &row, 12)};
      g_array_append_val(trace->processes, process);
    }
  }
  *count = trace->processes->len;
  return (const struct process *)trace->processes->data;
}

const struct process *trace_process(struct trace *trace, int64_t id) {
  size_t count;
  const struct process *processes = trace_processes(trace, &count);
  return reader_find(processes, count, sizeof *processes, id);
}
