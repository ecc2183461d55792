#include "viewer/sql/query.h"

#include <math.h>
#include <string.h>

#include "viewer/json.h"
#include "viewer/sheet.h"
#include "viewer/sql/tables.h"
#include "viewer/text.h"

// A longer result is printed as several tables, so that memory stays bounded.
enum { PAGE_ROWS = 10000, BATCH_BYTES = 60000 };

static bool is_number(sqlite3_stmt *rows, int column) {
  return sqlite3_column_type(rows, column) == SQLITE_INTEGER ||
         sqlite3_column_type(rows, column) == SQLITE_FLOAT;
}

// NULL for NULL, and a blob in hexadecimal. It lasts until the next call.
static const char *cell_text(sqlite3_stmt *rows, int column, GString *scratch) {
  if (sqlite3_column_type(rows, column) != SQLITE_BLOB)
    return (const char *)sqlite3_column_text(rows, column);
  const uint8_t *bytes = sqlite3_column_blob(rows, column);
  g_string_truncate(scratch, 0);
  for (int i = 0; i < sqlite3_column_bytes(rows, column); i++)
    g_string_append_printf(scratch, "%02x", bytes[i]);
  return scratch->str;
}

static void flush(GString *text, FILE *stream) {
  fwrite(text->str, 1, text->len, stream);
  g_string_truncate(text, 0);
}

// Each is given the result of the first step, and returns that of the last.
static int print_table(sqlite3_stmt *rows, int result, FILE *stream) {
  int columns = sqlite3_column_count(rows);
  g_autofree char *alignment = g_strnfill((gsize)columns, 'l');
  g_autoptr(GString) text = g_string_new(NULL), scratch = g_string_new(NULL);
  do {
    struct sheet sheet = sheet_begin(alignment);
    for (int i = 0; i < columns; i++) sheet_add(&sheet, sqlite3_column_name(rows, i));
    for (int row = 0; result == SQLITE_ROW && row < PAGE_ROWS; row++, result = sqlite3_step(rows)) {
      for (int i = 0; i < columns; i++) {
        if (is_number(rows, i)) alignment[i] = 'r';
        sheet_add(&sheet, cell_text(rows, i, scratch));
      }
    }
    sheet_end(&sheet, "", text);
    flush(text, stream);
  } while (result == SQLITE_ROW && !ferror(stream));
  return result;
}

// A spreadsheet would run text that begins like a formula, so that gets an apostrophe.
static void append_csv_text(GString *text, const char *untrusted) {
  g_autofree char *safe = text_safe(untrusted);
  const char *first = safe + strspn(safe, " ");
  bool formula = *first && strchr("=+-@", *first), quoted = formula || strpbrk(safe, ",;\"");
  if (quoted) g_string_append(text, formula ? "\"'" : "\"");
  for (const char *at = safe; *at; at++)
    g_string_append_c(*at == '"' ? g_string_append_c(text, '"') : text, *at);
  if (quoted) g_string_append_c(text, '"');
}

static int print_csv(sqlite3_stmt *rows, int result, FILE *stream) {
  int columns = sqlite3_column_count(rows);
  g_autoptr(GString) text = g_string_new(NULL), scratch = g_string_new(NULL);
  for (int i = 0; i < columns; i++) {
    append_csv_text(text, sqlite3_column_name(rows, i));
    g_string_append_c(text, i + 1 < columns ? ',' : '\n');
  }
  for (; result == SQLITE_ROW && !ferror(stream); result = sqlite3_step(rows)) {
    for (int i = 0; i < columns; i++) {
      if (is_number(rows, i))
        g_string_append(text, cell_text(rows, i, scratch));
      else
        append_csv_text(text, cell_text(rows, i, scratch));
      g_string_append_c(text, i + 1 < columns ? ',' : '\n');
    }
    if (text->len > BATCH_BYTES) flush(text, stream);
  }
  flush(text, stream);
  return result;
}

static int print_json(sqlite3_stmt *rows, int result, FILE *stream) {
  g_autoptr(GString) scratch = g_string_new(NULL);
  struct json json = json_begin(stream);
  json_open(&json, NULL, '[');
  for (; result == SQLITE_ROW && !ferror(stream); result = sqlite3_step(rows)) {
    json_open_line(&json);
    for (int i = 0; i < sqlite3_column_count(rows); i++) {
      bool number = is_number(rows, i) && isfinite(sqlite3_column_double(rows, i));
      (number ? json_raw : json_text)(&json, sqlite3_column_name(rows, i), cell_text(rows, i, scratch));
    }
    json_close(&json, '}');
  }
  json_close(&json, ']');
  json_end(&json);
  return result;
}

static const struct format {
  const char *name;
  int (*print)(sqlite3_stmt *rows, int result, FILE *stream);
} formats[] = {{"table", print_table}, {"csv", print_csv}, {"json", print_json}};

static bool refuse(sqlite3 *handle, GError **error) {
  g_autofree char *reason = text_safe(sqlite3_errmsg(handle));
  if (sqlite3_errcode(handle) != SQLITE_ERROR) return fail(error, "cannot run the query: %s", reason);
  return fail_usage(error, "cannot run the query: %s; 'loopscope sql --help' lists the tables", reason);
}

static bool prepare(sqlite3 *handle, const char *sql, sqlite3_stmt **rows, GError **error) {
  sqlite3_stmt *second = NULL;
  if (sqlite3_prepare_v2(handle, sql, -1, rows, &sql) || sqlite3_prepare_v2(handle, sql, -1, &second, NULL))
    return refuse(handle, error);
  bool single = *rows && !second;
  sqlite3_finalize(second);
  if (!single) return fail_usage(error, "cannot run the query: give exactly one statement");
  return (sqlite3_stmt_readonly(*rows) && sqlite3_column_count(*rows) > 0) ||
         fail_usage(error, "cannot run the query: a trace can only be read; use SELECT");
}

bool sql_print(struct trace *trace, const char *sql, const char *name, FILE *stream, GError **error) {
  const struct format *format = formats;
  while (format < formats + G_N_ELEMENTS(formats) && g_ascii_strcasecmp(format->name, name) != 0) format++;
  if (format == formats + G_N_ELEMENTS(formats))
    return fail_usage(error, "there is no format '%s'; choose table, csv or json", name);
  sqlite3 *handle = trace_database(trace);
  if (!sql_add_tables(trace)) return refuse(handle, error);
  trace_hold(trace);
  sqlite3_stmt *rows = NULL;
  bool ran = prepare(handle, sql, &rows, error);
  int result = ran ? sqlite3_step(rows) : SQLITE_ERROR;
  if (result == SQLITE_ROW || result == SQLITE_DONE) result = format->print(rows, result, stream);
  ran = ran && (result == SQLITE_ROW || result == SQLITE_DONE || refuse(handle, error));
  sqlite3_finalize(rows);
  trace_release(trace);
  return ran;
}
