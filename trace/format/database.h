// SQLite with prepared statements kept for reuse, and with the first failure kept instead of returned.
#pragma once

#include <sqlite3.h>

#include "trace/error.h"
#include "trace/model.h"

struct database {
  sqlite3 *handle;
  GHashTable *idle_statements;  // by the address of their SQL, which must be a constant
  char *failure;
};

// `path` has no symbolic link in it, or is a URI. Call database_close whatever comes of it.
bool database_open(struct database *database, const char *path, int flags);
void database_close(struct database *database);
void database_fail(struct database *database, const char *reason);  // NULL for SQLite's last error
bool database_execute(struct database *database, const char *script);

struct value {
  enum { VALUE_END, VALUE_NULL, VALUE_INTEGER, VALUE_TEXT, VALUE_BLOB } type;
  int64_t integer;  // or the size of `bytes`
  const void *bytes;
};

static inline struct value sql_integer(int64_t integer) {
  return (struct value){VALUE_INTEGER, integer, NULL};
}
static inline struct value sql_measure(int64_t integer) {  // UNMEASURED is NULL
  return (struct value){integer < 0 ? VALUE_NULL : VALUE_INTEGER, integer, NULL};
}
static inline struct value sql_reference(int64_t id) {  // 0 is NULL
  return sql_measure(id ? id : UNMEASURED);
}
static inline struct value sql_blob(const GByteArray *bytes) {
  return (struct value){bytes->len ? VALUE_BLOB : VALUE_NULL, bytes->len, bytes->data};
}
// Both cut at LONGEST_TEXT, between characters.
struct value sql_text(const char *text);
struct value sql_text_sized(const char *text, size_t length);

// Declare with g_auto(scoped_query). One that could not be prepared has no rows.
typedef struct query {
  struct database *database;
  const char *sql;
  sqlite3_stmt *statement;
} scoped_query;

void query_end(struct query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_query, query_end)

// The values end with VALUE_END, and their bytes must outlast the query.
struct query database_query_values(struct database *database, const char *sql, const struct value *values);
void database_run_values(struct database *database, const char *sql, const struct value *values);
int64_t database_measure_values(struct database *database, const char *sql, const struct value *values);
#define VALUES(...) ((const struct value[]){__VA_ARGS__ __VA_OPT__(, ){VALUE_END, 0, NULL}})
#define database_query(database, sql, ...) database_query_values(database, sql, VALUES(__VA_ARGS__))
#define database_run(database, sql, ...) database_run_values(database, sql, VALUES(__VA_ARGS__))
// The first column of the first row, or UNMEASURED.
#define database_measure(database, sql, ...) database_measure_values(database, sql, VALUES(__VA_ARGS__))

bool query_next(struct query *query);
int64_t query_integer(const struct query *query, int column);  // 0 for NULL
int64_t query_time(const struct query *query, int column);     // 0 to LATEST_NS
int64_t query_measure(const struct query *query, int column);  // the same, or UNMEASURED for NULL
int32_t query_small(const struct query *query, int column);    // likewise
// These last until the next row.
const char *query_text(const struct query *query, int column);
const void *query_blob(const struct query *query, int column, size_t *size);
