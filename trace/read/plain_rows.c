// Stretches, annotations and the command's output.
#include "trace/read/internal.h"

GArray *trace_stretches(struct trace *trace, struct range range) {
  GArray *list = g_array_new(false, false, sizeof(struct stretch));
  g_auto(scoped_query) row =
      database_query(&trace->database,
                     "SELECT id, kind, process, start_ns, coalesce(end_ns, (SELECT duration_ns FROM "
                     "recording)) AS until_ns, count"
                     " FROM stretches WHERE until_ns >= ? AND start_ns < ? ORDER BY start_ns",
                     sql_integer(range.from_ns), sql_integer(range.to_ns));
  while (query_next(&row)) {
    struct stretch stretch = {query_integer(&row, 0), name_index(stretch_kind_names, query_text(&row, 1)),
                              query_integer(&row, 2), query_time(&row, 3),
                              query_time(&row, 4),    query_time(&row, 5)};
    g_array_append_val(list, stretch);
  }
  return list;
}

void trace_visit_annotations(struct trace *trace, int64_t process, struct range range,
                             bool (*visit)(void *context, const struct annotation *annotation),
                             void *context) {
  g_auto(scoped_query) row = database_query(
      &trace->database,
      "SELECT process, tid, name, counter, time_ns, value FROM annotations WHERE (?1 = 0 OR process = ?1)"
      " AND time_ns < ?3 AND (time_ns >= ?2 OR NOT counter AND time_ns + value > ?2) ORDER BY time_ns",
      sql_integer(process), sql_integer(range.from_ns), sql_integer(range.to_ns));
  while (query_next(&row)) {
    bool counter = query_integer(&row, 3);
    struct annotation annotation = {
        query_integer(&row, 0),      query_small(&row, 1),
        reader_text(trace, &row, 2), counter,
        query_time(&row, 4),         counter ? query_integer(&row, 5) : query_time(&row, 5)};
    if (!visit(context, &annotation)) return;
  }
}

static bool gather_annotation(void *context, const struct annotation *annotation) {
  return gather(context, annotation);
}

GArray *trace_annotations(struct trace *trace, int64_t process, struct range range, size_t limit) {
  struct gathering gathering = {g_array_new(false, false, sizeof(struct annotation)), limit};
  if (limit > 0) trace_visit_annotations(trace, process, range, gather_annotation, &gathering);
  return gathering.list;
}

void trace_output_extent(struct trace *trace, int64_t *first, int64_t *last) {
  SNAPSHOT(trace);
  int64_t least = database_measure(&trace->database, "SELECT min(id) FROM output");
  int64_t most = database_measure(&trace->database, "SELECT max(id) FROM output");
  *first = MAX(least, 1);
  *last = MAX(most, 0);
}

int64_t trace_output_at(struct trace *trace, int64_t time_ns) {
  SNAPSHOT(trace);
  int64_t low, high, found = 0;
  trace_output_extent(trace, &low, &high);
  while (low <= high) {
    int64_t middle = (low + high) / 2;
    if (database_measure(&trace->database, "SELECT time_ns FROM output WHERE id = ?", sql_integer(middle)) <=
        time_ns)
      found = middle, low = middle + 1;
    else
      high = middle - 1;
  }
  return found;
}

static void clear_line(void *line) {
  g_free((char *)((struct output_line *)line)->text);
}

GArray *trace_output(struct trace *trace, int64_t first, size_t limit) {
  GArray *lines = g_array_new(false, false, sizeof(struct output_line));
  g_array_set_clear_func(lines, clear_line);
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT id, time_ns, line FROM output WHERE id >= ? ORDER BY id LIMIT ?",
      sql_integer(first), sql_limit(limit));
  while (query_next(&row)) {
    struct value text = sql_text(query_text(&row, 2) ? query_text(&row, 2) : "");
    struct output_line line = {query_integer(&row, 0), query_time(&row, 1),
                               g_strndup(text.bytes, (size_t)text.integer)};
    g_array_append_val(lines, line);
  }
  return lines;
}
