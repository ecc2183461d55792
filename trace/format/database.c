#include "trace/format/database.h"

#include <string.h>

#include "trace/format/schema.h"

enum { LARGEST_VALUE = 16 << 20 };

static void finalize(void *statement) {
  sqlite3_finalize(statement);
}

bool database_open(struct database *database, const char *path, int flags) {
  *database = (struct database){.idle_statements = g_hash_table_new_full(NULL, NULL, NULL, finalize)};
  if (sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW, NULL)) {
    database_fail(database, NULL);
    return false;
  }
  sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
  sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
  sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
  sqlite3_limit(database->handle, SQLITE_LIMIT_LENGTH, LARGEST_VALUE);
  return true;
}

void database_close(struct database *database) {
  g_clear_pointer(&database->idle_statements, g_hash_table_unref);
  sqlite3_close_v2(g_steal_pointer(&database->handle));
  g_clear_pointer(&database->failure, g_free);
}

void database_fail(struct database *database, const char *reason) {
  if (database->failure) return;
  int code = sqlite3_errcode(database->handle) & 0xff, cause = sqlite3_system_errno(database->handle);
  if (!reason && cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) reason = g_strerror(cause);
  // SQLite quotes names from the file, which may hold anything.
  database->failure = g_strescape(reason ? reason : sqlite3_errmsg(database->handle), "\"");
}

bool database_execute(struct database *database, const char *script) {
  if (sqlite3_exec(database->handle, script, NULL, NULL, NULL) == SQLITE_OK) return true;
  database_fail(database, NULL);
  return false;
}

struct value sql_text_sized(const char *text, size_t length) {
  if (length > LONGEST_TEXT)
    for (length = LONGEST_TEXT; length > LONGEST_TEXT - 3 && (text[length] & 0xc0) == 0x80;) length--;
  return (struct value){VALUE_TEXT, (int64_t)length, text};
}

struct value sql_text(const char *text) {
  return text ? sql_text_sized(text, strnlen(text, LONGEST_TEXT + 1)) : sql_measure(UNMEASURED);
}

static void bind(sqlite3_stmt *statement, int index, const struct value *value) {
  if (value->type == VALUE_INTEGER)
    sqlite3_bind_int64(statement, index, value->integer);
  else if (value->type == VALUE_TEXT)
    sqlite3_bind_text(statement, index, value->bytes, (int)value->integer, SQLITE_STATIC);
  else if (value->type == VALUE_BLOB)
    sqlite3_bind_blob(statement, index, value->bytes, (int)value->integer, SQLITE_STATIC);
  else
    sqlite3_bind_null(statement, index);
}

// A statement leaves the table while it is in use, so that queries can nest.
struct query database_query_values(struct database *database, const char *sql, const struct value *values) {
  struct query query = {database, sql, g_hash_table_lookup(database->idle_statements, sql)};
  if (query.statement)
    g_hash_table_steal(database->idle_statements, sql);
  else if (sqlite3_prepare_v2(database->handle, sql, -1, &query.statement, NULL))
    database_fail(database, NULL);
  for (int i = 0; query.statement && values[i].type != VALUE_END; i++)
    bind(query.statement, i + 1, &values[i]);
  return query;
}

void query_end(struct query *query) {
  if (!query->statement) return;
  sqlite3_reset(query->statement);
  g_hash_table_insert(query->database->idle_statements, (void *)query->sql, query->statement);
  query->statement = NULL;
}

bool query_next(struct query *query) {
  if (!query->statement) return false;
  int result = sqlite3_step(query->statement);
  if (result == SQLITE_ROW) return true;
  if (result != SQLITE_DONE) database_fail(query->database, NULL);
  query_end(query);
  return false;
}

void database_run_values(struct database *database, const char *sql, const struct value *values) {
  g_auto(scoped_query) change = database_query_values(database, sql, values);
  query_next(&change);
}

int64_t database_measure_values(struct database *database, const char *sql, const struct value *values) {
  g_auto(scoped_query) row = database_query_values(database, sql, values);
  return query_next(&row) ? query_measure(&row, 0) : UNMEASURED;
}

int64_t query_integer(const struct query *query, int column) {
  return sqlite3_column_int64(query->statement, column);
}

int64_t query_time(const struct query *query, int column) {
  return sane_time(query_integer(query, column));
}

int64_t query_measure(const struct query *query, int column) {
  sqlite3_value *value = sqlite3_column_value(query->statement, column);
  return sqlite3_value_type(value) == SQLITE_NULL ? UNMEASURED : sane_time(sqlite3_value_int64(value));
}

int32_t query_small(const struct query *query, int column) {
  int64_t value = query_measure(query, column);
  return (int32_t)MIN(value, INT32_MAX);
}

const char *query_text(const struct query *query, int column) {
  return (const char *)sqlite3_column_text(query->statement, column);
}

const void *query_blob(const struct query *query, int column, size_t *size) {
  const void *bytes = sqlite3_column_blob(query->statement, column);
  *size = (size_t)sqlite3_column_bytes(query->statement, column);
  return bytes ? bytes : "";
}
