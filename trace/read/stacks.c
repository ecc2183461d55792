// Frames, stacks and requests, by their ids.
#include "trace/read/internal.h"

static int32_t query_place(const struct query *row, int column) {
  return MAX(query_small(row, column), 0);
}

const struct frame *trace_frame(struct trace *trace, int64_t id) {
  struct frame *frame = g_hash_table_lookup(trace->frames, GSIZE_TO_POINTER(id));
  if (frame || id == 0) return frame;
  g_auto(scoped_query) row = database_query(&trace->database,
                                            "SELECT kind, application, function, file, line, column, "
                                            "function_line, function_column, package, awaiting,"
                                            " minified FROM frames WHERE id = ?",
                                            sql_integer(id));
  if (!query_next(&row)) return NULL;
  frame = g_new(struct frame, 1);
  *frame = (struct frame){.kind = name_index(frame_kind_names, query_text(&row, 0)),
                          .application = query_integer(&row, 1),
                          .function = reader_text(trace, &row, 2),
                          .file = reader_text(trace, &row, 3),
                          .line = query_place(&row, 4),
                          .column = query_place(&row, 5),
                          .function_line = query_place(&row, 6),
                          .function_column = query_place(&row, 7),
                          .package = reader_text(trace, &row, 8),
                          .awaiting = query_integer(&row, 9),
                          .minified = query_integer(&row, 10)};
  g_hash_table_insert(trace->frames, GSIZE_TO_POINTER(id), frame);
  return frame;
}

// An episode's stacks have rows of their own, which outlive the tree of calls. Format 1 has only those.
size_t trace_stack_frames(struct trace *trace, int64_t id, int64_t *frames) {
  size_t count = trace->format > 1 ? call_cache_stack(trace->calls, id, frames) : 0;
  if (count > 0) return count;
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT value FROM stacks, json_each(frames) WHERE stacks.id = ?", sql_integer(id));
  while (count < DEEPEST_STACK && query_next(&row)) frames[count++] = query_integer(&row, 0);
  return count;
}

GArray *trace_stack(struct trace *trace, int64_t id) {
  static const struct frame unreadable = {.kind = FRAME_UNREADABLE};
  int64_t ids[DEEPEST_STACK];
  size_t count = trace_stack_frames(trace, id, ids);
  GArray *frames = g_array_sized_new(false, false, sizeof(struct frame), (guint)count);
  for (size_t i = 0; i < count; i++) {
    const struct frame *frame = trace_frame(trace, ids[i]);
    g_array_append_vals(frames, frame ? frame : &unreadable, 1);
  }
  return frames;
}

GArray *trace_kept_stacks(struct trace *trace) {
  GArray *ids = g_array_new(false, false, sizeof(int64_t));
  g_auto(scoped_query) row = database_query(&trace->database, "SELECT id FROM stacks");
  while (query_next(&row)) g_array_append_vals(ids, &(int64_t){query_integer(&row, 0)}, 1);
  return ids;
}

const struct request *trace_request(struct trace *trace, int64_t id) {
  struct request *request = g_hash_table_lookup(trace->requests, GSIZE_TO_POINTER(id));
  if (request || id == 0) return request;
  g_auto(scoped_query) row =
      database_query(&trace->database, "SELECT method, route FROM requests WHERE id = ?", sql_integer(id));
  if (!query_next(&row)) return NULL;
  request = g_new(struct request, 1);
  *request = (struct request){reader_text(trace, &row, 0), reader_text(trace, &row, 1)};
  g_hash_table_insert(trace->requests, GSIZE_TO_POINTER(id), request);
  return request;
}
