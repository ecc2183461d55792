// The life of the file, and its transactions.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "trace/format/file.h"
#include "trace/write/internal.h"

#define SMALLEST_LIMIT INT64_C(4000000)
enum {
  LARGEST_BATCH = 2 << 20,
  LARGEST_LOG = 2 << 20,
  CHECK_ROOM_EVERY = 128 << 10,
  READER_PATIENCE_MS = 50,
  LOCK_PATIENCE_MS = 1000
};

// Of max_bytes, the tables get three quarters (retention.c) and the log the rest, in these shares.
static int64_t share(const struct trace_writer *writer, int64_t divisor, int64_t most) {
  return writer->max_bytes ? MIN(writer->max_bytes / divisor, most) : most;
}

void writer_change_values(struct trace_writer *writer, const char *sql, const struct value *values) {
  if (writer->database.failure) return;
  if (sqlite3_get_autocommit(writer->database.handle)) database_run(&writer->database, "BEGIN IMMEDIATE");
  if (!writer->database.failure) database_run_values(&writer->database, sql, values);
  for (; values->type != VALUE_END; values++) writer->unsaved_bytes += values->bytes ? values->integer : 6;
}

bool writer_drops(struct trace_writer *writer, int64_t events, int64_t start_ns, int64_t end_ns) {
  writer->latest_ns = MAX(writer->latest_ns, end_ns);
  if (!writer->held_back) return false;
  struct stretch *dropped = &writer->dropped;
  if (events == 0) return true;
  dropped->start_ns = dropped->count ? MIN(dropped->start_ns, start_ns) : start_ns;
  dropped->end_ns = MAX(dropped->end_ns, end_ns);
  dropped->count += events;
  writer->dropped_events += events;
  return true;
}

static int note_log_size(void *context, sqlite3 *handle, const char *name, int pages) {
  (void)handle, (void)name;
  struct trace_writer *writer = context;
  int64_t bytes = (int64_t)pages * TRACE_PAGE_BYTES;
  writer->unchecked_bytes += bytes > writer->log_bytes ? bytes - writer->log_bytes : bytes;
  writer->log_bytes = bytes;
  return SQLITE_OK;
}

static bool restart_log(struct trace_writer *writer, int patience_ms) {
  sqlite3 *handle = writer->database.handle;
  sqlite3_busy_timeout(handle, patience_ms);
  int result = sqlite3_wal_checkpoint_v2(handle, "main", SQLITE_CHECKPOINT_RESTART, NULL, NULL);
  sqlite3_busy_timeout(handle, LOCK_PATIENCE_MS);
  if (result == SQLITE_OK) writer->log_bytes = 0;
  if (result != SQLITE_OK && result != SQLITE_BUSY) database_fail(&writer->database, NULL);
  return result == SQLITE_OK;
}

void writer_end_transaction(struct trace_writer *writer) {
  stacks_flush(writer);  // no reader may see a sample before its stack
  if (writer->database.failure || sqlite3_get_autocommit(writer->database.handle)) return;
  database_run(&writer->database, "COMMIT");
  writer->unsaved_bytes = 0;
  writer->held_back = false;
  if (writer->log_bytes < share(writer, 16, LARGEST_LOG) || restart_log(writer, 0)) return;
  writer->held_back = writer->max_bytes && writer->log_bytes > writer->max_bytes / 8 &&
                      !restart_log(writer, READER_PATIENCE_MS);
}

// Ours is in a transaction, so it takes another connection to find out.
static bool reader_has_left(struct trace_writer *writer) {
  struct database other;
  int pages = 0, copied = -1;
  if (database_open(&other, writer->path, SQLITE_OPEN_READWRITE) &&
      database_execute(&other, "PRAGMA synchronous = OFF; PRAGMA schema_version"))
    sqlite3_wal_checkpoint_v2(other.handle, "main", SQLITE_CHECKPOINT_PASSIVE, &pages, &copied);
  database_close(&other);
  return copied == pages;
}

static void check_held_back_size(struct trace_writer *writer) {
  int unsaved_bytes = 0, most = 0;
  struct stat log = {0};
  sqlite3_db_release_memory(writer->database.handle);
  sqlite3_db_status(writer->database.handle, SQLITE_DBSTATUS_CACHE_USED, &unsaved_bytes, &most, false);
  file_stat_log(writer->path, &log);
  if (writer->stop || log.st_size + unsaved_bytes < writer->max_bytes * 3 / 10) return;
  (void)fail(&writer->stop,
             "cannot keep %s within its size: a reader has long held a transaction open; close it",
             writer->path);
}

static void save(struct trace_writer *writer) {
  if (writer->held_back && !reader_has_left(writer)) {
    check_held_back_size(writer);
    return;
  }
  int64_t batch_bytes = writer->unsaved_bytes;
  writer_end_transaction(writer);
  if (!writer->held_back) writer->dropped = (struct stretch){.kind = STRETCH_LOST};
  retention_prune(writer);
  if (writer->unchecked_bytes < CHECK_ROOM_EVERY || writer->stop) return;
  writer->unchecked_bytes = 0;
  room_check(writer->path, writer->log_bytes + 2 * batch_bytes, &writer->stop);
}

void writer_pace(struct trace_writer *writer) {
  if (!writer->held_back && writer->unsaved_bytes > share(writer, 48, LARGEST_BATCH)) save(writer);
}

static void write_recording(struct trace_writer *writer, const struct recording *recording) {
  writer->latest_ns = MAX(writer->latest_ns, recording->duration_ns);
  if (writer->dropped.count) trace_write_stretch(writer, &writer->dropped);
  writer_change(writer, "REPLACE INTO recording VALUES(1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                sql_integer(recording->started_realtime_ns), sql_integer(recording->started_monotonic_ns),
                sql_integer(recording->duration_ns), sql_measure(recording->threshold_ns),
                sql_integer(recording->lost_events + writer->dropped_events),
                sql_measure(recording->target_cost_ns), sql_measure(recording->collector_cost_ns),
                sql_text(recording->target), sql_text(recording->ending), sql_integer(recording->complete),
                sql_integer(writer->reach_ns));
}

// How the file lost its name, or NULL if it has it still.
static const char *displacement(const struct trace_writer *writer) {
  struct stat status;
  if (lstat(writer->path, &status) != 0)
    return errno == ENOENT || errno == ENOTDIR ? "deleted or moved" : NULL;
  return status.st_ino == writer->created.st_ino && status.st_dev == writer->created.st_dev ? NULL
                                                                                            : "replaced";
}

static bool check_failure(const struct trace_writer *writer, GError **error) {
  const char *how = displacement(writer);
  if (how)
    return fail(error, "cannot write %s: it was %s during the recording; record again, to a name of its own",
                writer->path, how);
  if (!writer->database.failure) return true;
  return fail(error, "cannot write %s: %s; what was recorded until then can still be read", writer->path,
              writer->database.failure);
}

// The empty trace is made in memory and written at once, so that no instant finds half of it.
static char *create_file(struct trace_writer *writer, const struct trace_writer_options *options,
                         const struct recording *recording, GError **error) {
  g_autoptr(GString) script = g_string_new(NULL);
  g_string_printf(script, "PRAGMA page_size = %d; PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                  TRACE_PAGE_BYTES, TRACE_APPLICATION_ID, TRACE_FORMAT_VERSION, trace_tables);
  for (const struct view *view = trace_views; view->name; view++)
    g_string_append_printf(script, "CREATE VIEW %s AS %s;", view->name, view->query);
  database_open(&writer->database, ":memory:", SQLITE_OPEN_READWRITE);
  database_execute(&writer->database, script->str);
  write_recording(writer, recording);
  writer_end_transaction(writer);
  sqlite3_int64 size = 0;
  void *bytes = sqlite3_serialize(writer->database.handle, "main", &size, 0);
  database_close(&writer->database);
  char *path = file_create(options->path, options->force, bytes, (size_t)size, error);
  sqlite3_free(bytes);
  return path;
}

// Waiting for the disk would lose events, and only a crash of the machine itself can undo an unsynced write.
// Setting the version again creates the log, which must happen now, with the caller's filesystem ids.
static void open_file(struct trace_writer *writer) {
  struct database *database = &writer->database;
  lstat(writer->path, &writer->created);
  if (!database_open(database, writer->path, SQLITE_OPEN_READWRITE)) return;
  sqlite3_busy_timeout(database->handle, LOCK_PATIENCE_MS);
  g_autofree char *script = g_strdup_printf(
      "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
      "PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL; PRAGMA user_version = %d;"
      "PRAGMA journal_size_limit = %" G_GINT64_FORMAT,
      TRACE_FORMAT_VERSION, share(writer, 8, 4 * LARGEST_LOG));
  database_execute(database, script);
  writer->log_lock = file_lock_log(writer->path);
  sqlite3_wal_hook(database->handle, note_log_size, writer);
}

static void free_writer(struct trace_writer *writer) {
  database_close(&writer->database);
  if (writer->log_lock >= 0) close(writer->log_lock);
  g_hash_table_unref(writer->loops);
  g_hash_table_unref(writer->pools);
  g_hash_table_unref(writer->vitals);
  catalogues_close(writer);
  stacks_close(writer);
  g_hash_table_unref(writer->ongoing_episodes);
  block_clear(writer->scratch);
  g_free(writer->scratch);
  g_byte_array_unref(writer->bytes);
  g_byte_array_unref(writer->more_bytes);
  g_clear_error(&writer->stop);
  g_free(writer->path);
  g_free(writer);
}

struct trace_writer *trace_writer_open(const struct trace_writer_options *options,
                                       const struct recording *recording, GError **error) {
  if (options->max_bytes && options->max_bytes < SMALLEST_LIMIT) {
    (void)fail_usage(error, "cannot keep a trace in less than 4M; give a larger size");
    return NULL;
  }
  struct trace_writer *writer = g_new(struct trace_writer, 1);
  *writer = (struct trace_writer){
      .log_lock = -1,
      .keep_ns = options->keep_ns,
      .max_bytes = options->max_bytes,
      .loops = g_hash_table_new(g_int64_hash, g_int64_equal),
      .pools = g_hash_table_new(g_int64_hash, g_int64_equal),
      .vitals = g_hash_table_new(g_int64_hash, g_int64_equal),
      .ongoing_episodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
      .scratch = g_new0(struct block, 1),
      .bytes = g_byte_array_new(),
      .more_bytes = g_byte_array_new(),
      .dropped.kind = STRETCH_LOST,
  };
  catalogues_open(writer);
  stacks_open(writer);
  if (room_check(options->path, 0, error)) writer->path = create_file(writer, options, recording, error);
  if (writer->path) open_file(writer);
  if (writer->path && !writer->database.failure) return writer;
  if (writer->path)
    (void)fail(error, "cannot create %s: %s; choose another place", options->path, writer->database.failure);
  trace_writer_discard(writer);
  return NULL;
}

bool trace_writer_commit(struct trace_writer *writer, const struct recording *recording, GError **error) {
  loops_flush(writer, recording->duration_ns);
  pools_flush(writer);
  vitals_flush(writer);
  write_recording(writer, recording);
  save(writer);
  if (!check_failure(writer, error)) return false;
  return !writer->stop || fail(error, "%s", writer->stop->message);
}

bool trace_writer_close(struct trace_writer *writer, const struct recording *recording, GError **error) {
  loops_flush(writer, recording->duration_ns);
  loops_finish(writer, 0);
  pools_finish(writer, 0);
  vitals_finish(writer, 0);
  write_recording(writer, recording);
  writer_end_transaction(writer);
  bool written = check_failure(writer, error);
  // Leaving WAL mode folds the log in. While a reader prevents that, the last one to close does it instead.
  sqlite3 *handle = writer->database.handle;
  sqlite3_exec(handle, "ROLLBACK", NULL, NULL, NULL);
  sqlite3_exec(handle, "PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);
  sqlite3_busy_timeout(handle, 0);
  // If the file was renamed or replaced, the log of that name may be another recording's by now.
  if (!displacement(writer)) sqlite3_exec(handle, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
  free_writer(writer);
  return written;
}

void trace_writer_discard(struct trace_writer *writer) {
  database_fail(&writer->database, "discarded");
  loops_finish(writer, 0);
  pools_finish(writer, 0);
  vitals_finish(writer, 0);
  bool ours = writer->path && !displacement(writer);
  database_close(&writer->database);
  if (ours) file_remove(writer->path);
  free_writer(writer);
}
