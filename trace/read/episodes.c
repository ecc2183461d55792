// Episodes, the findings that they add up to, and their stacks.
#include <stdlib.h>
#include <string.h>

#include "trace/read/internal.h"

#define SELECT_EPISODES                                                                                      \
  "SELECT id, kind, process, loop, start_ns, duration_ns, ongoing, began_earlier, phase, phase_inferred,"    \
  " coalesce(cause, 'unknown'), detail, advice, running_ns, asleep_ns, runnable_ns, culprit, stack, samples" \
  " FROM episodes "
// Of loop ?1, or of all if that is 0, and overlapping ?2 to ?3. What began earlier than the recording counts
// too.
#define WITHIN \
  "(?1 = 0 OR loop = ?1) AND start_ns < ?3 AND (start_ns + duration_ns > ?2 OR start_ns >= ?2 OR ?2 <= 0) "

static bool next_episode(struct trace *trace, struct query *row, struct episode *episode) {
  if (!query_next(row)) return false;
  *episode = (struct episode){.id = query_integer(row, 0),
                              .kind = name_index(episode_kind_names, query_text(row, 1)),
                              .process = query_integer(row, 2),
                              .loop = query_integer(row, 3),
                              .start_ns = query_time(row, 4),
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
                              .samples = query_time(row, 18)};
  return true;
}

static GArray *list_episodes(struct trace *trace, struct query *row) {
  GArray *list = g_array_new(false, false, sizeof(struct episode));
  for (struct episode episode; next_episode(trace, row, &episode);) g_array_append_val(list, episode);
  return list;
}

static struct query episodes_within(struct trace *trace, int64_t loop, struct range range, size_t limit) {
  return database_query(&trace->database, SELECT_EPISODES "WHERE " WITHIN "ORDER BY start_ns LIMIT ?4",
                        sql_integer(loop), sql_integer(range.from_ns), sql_integer(range.to_ns),
                        sql_limit(limit));
}

GArray *trace_episodes(struct trace *trace, int64_t loop, struct range range, size_t limit) {
  g_auto(scoped_query) row = episodes_within(trace, loop, range, limit);
  return list_episodes(trace, &row);
}

GArray *trace_ongoing_episodes(struct trace *trace) {
  g_auto(scoped_query) row = database_query(&trace->database, SELECT_EPISODES "WHERE ongoing");
  return list_episodes(trace, &row);
}

bool trace_episode(struct trace *trace, int64_t id, struct episode *episode) {
  g_auto(scoped_query) row =
      database_query(&trace->database, SELECT_EPISODES "WHERE id = ?", sql_integer(id));
  return next_episode(trace, &row, episode);
}

bool trace_next_episode(struct trace *trace, int64_t loop, int64_t time_ns, bool backward,
                        struct episode *episode) {
#define SELECT_FINDINGS SELECT_EPISODES "WHERE (?1 = 0 OR loop = ?1) AND kind IN ('stall', 'fault') AND "
  g_auto(scoped_query) row = database_query(&trace->database,
                                            backward ? SELECT_FINDINGS "start_ns < ?2 ORDER BY start_ns DESC"
                                                     : SELECT_FINDINGS "start_ns > ?2 ORDER BY start_ns",
                                            sql_integer(loop), sql_integer(time_ns));
  return next_episode(trace, &row, episode);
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
    int64_t start_ns = query_time(&row, 0);
    struct column_span span = grid_span(grid, start_ns, start_ns + query_time(&row, 1));
    for (size_t i = span.first; i < span.last; i++) stalled[i] = true;
  }
}

GArray *trace_cause_totals(struct trace *trace) {
  GArray *list = g_array_new(false, false, sizeof(struct cause_total));
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT cause, count, total_ns, kind FROM cause_totals WHERE cause NOTNULL");
  while (query_next(&row)) {
    struct cause_total total = {name_index(episode_kind_names, query_text(&row, 3)),
                                reader_text(trace, &row, 0), query_time(&row, 1), query_time(&row, 2)};
    g_array_append_val(list, total);
  }
  return list;
}

// Sums by three words. Equal strings of a trace are at equal addresses, so a string is a word too.
struct sum {
  int64_t key[3], value;
};

static guint hash_sum(const void *sum) {
  const int64_t *key = sum;
  return (guint)((((uint64_t)key[0] * 1000003 + (uint64_t)key[1]) * 1000003 + (uint64_t)key[2]) *
                     0x9e3779b97f4a7c15 >>
                 32);
}

static gboolean equal_sums(const void *a, const void *b) {
  return memcmp(a, b, offsetof(struct sum, value)) == 0;
}

static GHashTable *sums_new(void) {
  return g_hash_table_new_full(hash_sum, equal_sums, g_free, NULL);
}

static int64_t *sum_of(GHashTable *sums, int64_t first, int64_t second, int64_t third) {
  struct sum wanted = {{first, second, third}, 0}, *sum = g_hash_table_lookup(sums, &wanted);
  if (!sum) g_hash_table_add(sums, sum = g_memdup2(&wanted, sizeof wanted));
  return &sum->value;
}

enum trait { TRAIT_PHASE, TRAIT_DETAIL, TRAIT_ADVICE, TRAIT_CULPRIT };

// True if, with this episode, `candidate` has carried more of a finding's time than `leader` has.
static bool overtakes(GHashTable *votes, int64_t finding, enum trait trait, int64_t candidate, int64_t leader,
                      const struct episode *episode) {
  int64_t time_ns = *sum_of(votes, finding, trait, candidate) += episode->duration_ns;
  return candidate != leader && time_ns > *sum_of(votes, finding, trait, leader);
}

static void add_to_finding(GHashTable *votes, int64_t number, struct finding *finding,
                           const struct episode *episode) {
  if (overtakes(votes, number, TRAIT_PHASE, episode->phase, finding->phase, episode))
    finding->phase = episode->phase;
  if (overtakes(votes, number, TRAIT_DETAIL, (intptr_t)episode->detail, (intptr_t)finding->detail, episode))
    finding->detail = episode->detail;
  if (overtakes(votes, number, TRAIT_ADVICE, (intptr_t)episode->advice, (intptr_t)finding->advice, episode))
    finding->advice = episode->advice;
  if (overtakes(votes, number, TRAIT_CULPRIT, episode->culprit, finding->culprit, episode))
    finding->culprit = episode->culprit;
  if (episode->duration_ns > finding->max_ns)
    finding->max_ns = episode->duration_ns, finding->worst = episode->id;
  finding->count++;
  finding->total_ns += episode->duration_ns;
  finding->ongoing |= episode->ongoing;
  g_array_append_val(finding->episodes, episode->id);
}

static void clear_finding(void *finding) {
  g_array_unref(((struct finding *)finding)->episodes);
}

static int compare_totals(const void *left, const void *right) {
  const struct finding *a = left, *b = right;
  return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

GArray *trace_findings(struct trace *trace, struct range range) {
  GArray *findings = g_array_new(false, false, sizeof(struct finding));
  g_array_set_clear_func(findings, clear_finding);
  g_autoptr(GHashTable) numbers = sums_new(), votes = sums_new();
  g_auto(scoped_query) row = episodes_within(trace, 0, range, SIZE_MAX);
  for (struct episode episode; next_episode(trace, &row, &episode);) {
    if (episode.kind > EPISODE_FAULT) continue;
    const struct frame *culprit = trace_frame(trace, episode.culprit);
    int64_t *number = sum_of(numbers, (intptr_t)episode.cause, culprit ? (intptr_t)culprit->function : 0,
                             culprit ? (intptr_t)culprit->file : 0);
    if (*number == 0) {
      struct finding finding = {episode.cause,       episode.detail,
                                episode.advice,      episode.kind,
                                episode.phase,       episode.culprit,
                                .worst = episode.id, .episodes = g_array_new(false, false, sizeof(int64_t))};
      *number = g_array_append_val(findings, finding)->len;
    }
    add_to_finding(votes, *number, &g_array_index(findings, struct finding, *number - 1), &episode);
  }
  g_array_sort(findings, compare_totals);
  return findings;
}

const struct frame *trace_frame(struct trace *trace, int64_t id) {
  struct frame *frame = g_hash_table_lookup(trace->frames, GSIZE_TO_POINTER(id));
  if (frame || id == 0) return frame;
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT kind, application, function, file, line, column FROM frames WHERE id = ?",
      sql_integer(id));
  if (!query_next(&row)) return NULL;
  frame = g_new(struct frame, 1);
  *frame = (struct frame){name_index(frame_kind_names, query_text(&row, 0)),
                          query_integer(&row, 1),
                          reader_text(trace, &row, 2),
                          reader_text(trace, &row, 3),
                          (int32_t)MIN(query_time(&row, 4), INT32_MAX),
                          (int32_t)MIN(query_time(&row, 5), INT32_MAX)};
  g_hash_table_insert(trace->frames, GSIZE_TO_POINTER(id), frame);
  return frame;
}

GArray *trace_stack(struct trace *trace, int64_t id) {
  static const struct frame unreadable = {.kind = FRAME_UNREADABLE};
  GArray *frames = g_array_new(false, false, sizeof(struct frame));
  g_auto(scoped_query) row = database_query(
      &trace->database, "SELECT value FROM stacks, json_each(frames) WHERE stacks.id = ?", sql_integer(id));
  while (frames->len < DEEPEST_STACK && query_next(&row)) {
    const struct frame *frame = trace_frame(trace, query_integer(&row, 0));
    g_array_append_vals(frames, frame ? frame : &unreadable, 1);
  }
  return frames;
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
      int64_t *number = sum_of(numbers, group.stack, group.state, 0);
      if (*number == 0) *number = g_array_append_val(groups, group)->len;
      g_array_index(groups, struct sample_group, *number - 1).count += MAX(query_small(&row, 2), 0);
    }
  }
  g_array_sort(groups, compare_counts);
  return groups;
}
