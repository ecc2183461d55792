// What a process holds: its vitals over time, and its loops' handles at present.
#include "trace/each.h"
#include "trace/write/internal.h"

// Vitals come slowly, and a full block of them would wait in memory for over an hour.
enum { VITALS_IN_BLOCK = 256 };

void trace_write_vitals(struct trace_writer *writer, int64_t process, const struct vitals *vitals) {
  struct series *series = g_hash_table_lookup(writer->vitals, &process);
  if (!series) {
    series = g_new(struct series, 1);
    *series = (struct series){.owner = process, .id = SERIES_VITALS, .most_rows = VITALS_IN_BLOCK};
    g_hash_table_insert(writer->vitals, &series->owner, series);
  }
  int64_t row[VITALS_COLUMNS];
  vitals_to_row(vitals, row);
  series_add(writer, series, row, NULL);
}

void vitals_flush(struct trace_writer *writer) {
  EACH_VALUE(struct series, series, writer->vitals) series_flush(writer, series);
}

static gboolean finish(void *id, void *series, void *writer) {
  (void)id;
  series_seal(writer, series);
  series_clear(writer, series);
  g_free(series);
  return true;
}

void vitals_finish(struct trace_writer *writer, int64_t process) {
  void *series;
  if (process == 0)
    g_hash_table_foreach_remove(writer->vitals, finish, writer);
  else if (g_hash_table_steal_extended(writer->vitals, &process, NULL, &series))
    finish(NULL, series, writer);
}

void trace_write_handles(struct trace_writer *writer, int64_t loop, int64_t time_ns,
                         const struct handle *handles, size_t count) {
  writer_change(writer, "REPLACE INTO handle_readings VALUES(?, ?)", sql_integer(loop), sql_integer(time_ns));
  writer_change(writer, "DELETE FROM handle_groups WHERE loop = ?", sql_integer(loop));
  for (size_t i = 0; i < MIN(count, MOST_HANDLES); i++) {
    const struct handle *handle = &handles[i];
    writer_change(writer, "INSERT INTO handle_groups VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  sql_integer(loop), sql_integer((int64_t)i), sql_text(handle_kind_name(handle->kind)),
                  sql_text(handle->name), sql_reference(handle->callback), sql_integer(handle->count),
                  sql_measure(handle->waiting), sql_measure(handle->unsent_bytes),
                  sql_measure(handle->silent_ns), sql_measure(handle->period_ns),
                  sql_integer(handle->repeats));
  }
  writer_pace(writer);
}
