// Episodes, with their parts and samples.
#include "trace/read/internal.h"
#include "trace/read/sums.h"

#define SELECT_EPISODES                                                                                   \
  "SELECT id, kind, process, loop, start_ns, duration_ns, ongoing, began_earlier, phase, phase_inferred," \
  " coalesce(cause, 'unknown'), detail, advice, running_ns, asleep_ns, runnable_ns, culprit, stack, "     \
  "samples,"                                                                                              \
  " request, package, trigger, task, waiting FROM episodes "
// Of loop ?1, or of all if that is 0, and overlapping ?2 to ?3. What began earlier than the recording counts
// too.
#define WITHIN \
  "(?1 = 0 OR loop = ?1) AND start_ns < ?3 AND (start_ns + duration_ns > ?2 OR start_ns >= ?2 OR ?2 <= 0) "

// Format 1 has always shown a hang that began before the recording as beginning with it.
static int64_t query_start(const struct trace *trace, const struct query *row, int column) {
  return CLAMP(query_integer(row, column), trace->format == 1 ? 0 : -LATEST_NS, LATEST_NS);
}

bool reader_next_episode(struct trace *trace, struct query *row, struct episode *episode) {
  if (!query_next(row)) return false;
  *episode = (struct episode){.id = query_integer(row, 0),
                              .kind = name_index(episode_kind_names, query_text(row, 1)),
                              .process = query_integer(row, 2),
                              .loop = query_integer(row, 3),
                              .start_ns = query_start(trace, row, 4),
                              .duration_ns = query_time(row, 5),
                              .ongoing = query_integer(row, 6),
                              .began_earlier = query_integer(row, 7),
                              .phase = phase_named(query_text(row, 8)),
                              .phase_inferred = query_integer(row, 9),
                              .cause = reader_text(trace, row, 10),
                              .detail = reader_text(trace, row, 11),
                              .advice = reader_text(trace, row, 12),
                              .running_ns = query_measure(row, 13),
                              .asleep_ns = query_measure(row, 14),
                              .runnable_ns = query_measure(row, 15),
                              .culprit = query_integer(row, 16),
                              .stack = query_integer(row, 17),
                              .samples = query_time(row, 18),
                              .request = query_integer(row, 19),
                              .package = reader_text(trace, row, 20),
                              .trigger = reader_text(trace, row, 21),
                              .task = reader_text(trace, row, 22),
                              .waiting = query_small(row, 23)};
  return true;
}

static GArray *list_episodes(struct trace *trace, struct query *row) {
  GArray *list = g_array_new(false, false, sizeof(struct episode));
  for (struct episode episode; reader_next_episode(trace, row, &episode);) g_array_append_val(list, episode);
  return list;
}

struct query reader_episodes(struct trace *trace, int64_t loop, struct range range, size_t limit) {
  return database_query(&trace->database, SELECT_EPISODES "WHERE " WITHIN "ORDER BY start_ns LIMIT ?4",
                        sql_integer(loop), sql_integer(range.from_ns), sql_integer(range.to_ns),
                        sql_limit(limit));
}

GArray *trace_episodes(struct trace *trace, int64_t loop, struct range range, size_t limit) {
  g_auto(scoped_query) row = reader_episodes(trace, loop, range, limit);
  return list_episodes(trace, &row);
}

GArray *trace_ongoing_episodes(struct trace *trace) {
  g_auto(scoped_query) row = database_query(&trace->database, SELECT_EPISODES "WHERE ongoing");
  return list_episodes(trace, &row);
}

bool trace_episode(struct trace *trace, int64_t id, struct episode *episode) {
  g_auto(scoped_query) row =
      database_query(&trace->database, SELECT_EPISODES "WHERE id = ?", sql_integer(id));
  return reader_next_episode(trace, &row, episode);
}

bool trace_next_episode(struct trace *trace, int64_t loop, int64_t time_ns, bool backward,
                        struct episode *episode) {
#define SELECT_FINDINGS SELECT_EPISODES "WHERE (?1 = 0 OR loop = ?1) AND kind IN ('stall', 'fault') AND "
  g_auto(scoped_query) row = database_query(&trace->database,
                                            backward ? SELECT_FINDINGS "start_ns < ?2 ORDER BY start_ns DESC"
                                                     : SELECT_FINDINGS "start_ns > ?2 ORDER BY start_ns",
                                            sql_integer(loop), sql_integer(time_ns));
  return reader_next_episode(trace, &row, episode);
}

int64_t trace_stall_count(struct trace *trace, int64_t loop) {
  int64_t count = database_measure(
      &trace->database, "SELECT count(*) FROM episodes WHERE (?1 = 0 OR loop = ?1) AND kind = 'stall'",
      sql_integer(loop));
  return MAX(count, 0);
}

void trace_stall_columns(struct trace *trace, int64_t loop, struct grid grid, bool *stalled) {
  for (size_t i = 0; i < grid.count; i++) stalled[i] = false;
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT start_ns, duration_ns FROM episodes WHERE " WITHIN "AND kind = 'stall'",
      sql_integer(loop), sql_integer(grid.from_ns), sql_integer(grid_range(grid).to_ns));
  while (query_next(&row)) {
    int64_t start_ns = query_start(trace, &row, 0);
    struct column_span span = grid_span(grid, start_ns, start_ns + query_time(&row, 1));
    for (size_t i = span.first; i < span.last; i++) stalled[i] = true;
  }
}

GArray *trace_cause_totals(struct trace *trace) {
  GArray *list = g_array_new(false, false, sizeof(struct cause_total));
  g_auto(scoped_query) row = database_query(
      &trace->database,
      "SELECT cause, count, total_ns, kind, coalesce(name, '') FROM cause_totals WHERE cause NOTNULL");
  while (query_next(&row)) {
    struct cause_total total = {name_index(episode_kind_names, query_text(&row, 3)),
                                reader_text(trace, &row, 0), query_time(&row, 1), query_time(&row, 2),
                                reader_text(trace, &row, 4)};
    g_array_append_val(list, total);
  }
  return list;
}

GArray *trace_parts(struct trace *trace, int64_t episode) {
  GArray *parts = g_array_new(false, false, sizeof(struct part));
  g_auto(scoped_query) row = database_query(
      &trace->database,
      "SELECT coalesce(cause, 'unknown'), detail, package, culprit, time_ns FROM parts WHERE episode = ?"
      " ORDER BY time_ns DESC, position LIMIT ?",
      sql_integer(episode), sql_integer(MOST_PARTS));
  while (query_next(&row)) {
    struct part part = {reader_text(trace, &row, 0), reader_text(trace, &row, 1), reader_text(trace, &row, 2),
                        query_integer(&row, 3), query_time(&row, 4)};
    g_array_append_val(parts, part);
  }
  return parts;
}

static int compare_counts(const void *left, const void *right) {
  const struct sample_group *a = left, *b = right;
  return (a->count < b->count) - (a->count > b->count);
}

GArray *trace_samples(struct trace *trace, const int64_t *episodes, size_t count) {
  SNAPSHOT(trace);
  GArray *groups = g_array_new(false, false, sizeof(struct sample_group));
  g_autoptr(GHashTable) numbers = sums_new();
  for (size_t i = 0; i < count; i++) {
    g_auto(scoped_query) row =
        database_query(&trace->database, "SELECT stack, state, count FROM samples WHERE episode = ?",
                       sql_integer(episodes[i]));
    while (query_next(&row)) {
      struct sample_group group = {query_integer(&row, 0),
                                   name_index(thread_state_names, query_text(&row, 1)), 0};
      int64_t *number = sum_of(numbers, group.stack, group.state);
      if (*number == 0) *number = g_array_append_val(groups, group)->len;
      g_array_index(groups, struct sample_group, *number - 1).count += MAX(query_small(&row, 2), 0);
    }
  }
  g_array_sort(groups, compare_counts);
  return groups;
}
