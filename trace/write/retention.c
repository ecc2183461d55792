// The flight recorder: drops the oldest ticks, work and output to keep to keep_ns and max_bytes, and the
// oldest episodes only when nothing else is left. Totals are never reduced.
#include "trace/format/summary.h"
#include "trace/write/internal.h"

// However old they are, keep_ns leaves this many episodes.
enum { KEPT_EPISODES = 10000, STEPS = 32 };

static int64_t used_bytes(struct trace_writer *writer) {
  return TRACE_PAGE_BYTES * (database_measure(&writer->database, "PRAGMA page_count") -
                             database_measure(&writer->database, "PRAGMA freelist_count"));
}

// Rows were added in about the order of their times, so the old ones are those before the first that is not.
#define DROP_OLDEST(table, time)                                                     \
  "DELETE FROM " table " WHERE id < coalesce((SELECT id FROM " table " WHERE +" time \
  " > ? ORDER BY id LIMIT 1), 1e18)"

static void drop_before(struct trace_writer *writer, int64_t time_ns) {
  static const char *const changes[] = {
      DROP_OLDEST("blocks", "end_ns"),
      DROP_OLDEST("output", "time_ns"),
      "DELETE FROM annotations WHERE time_ns <= ?",
      "DELETE FROM stretches WHERE end_ns <= ?",
      "UPDATE recording SET reach_ns = ?",
  };
  writer->reach_ns = time_ns;
  for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) writer_change(writer, changes[i], sql_integer(time_ns));
  for (int scale = 0; scale < SUMMARY_SCALES; scale++)
    writer_change(writer,
                  "DELETE FROM loop_summaries WHERE loop IN (SELECT id FROM threads) AND scale_ns = ?1"
                  " AND start_ns <= ?2 - ?1",
                  sql_integer(summary_scale_ns(scale)), sql_integer(time_ns));
  stacks_drop_unused(writer, false);
}

// Loops and processes that ended before the oldest tick, and that no episode speaks of. The newest loop and
// episode always stay, so that a reader can tell from their ids whether any was dropped.
static void drop_ended(struct trace_writer *writer) {
  static const char *const orphans[] = {
      "DELETE FROM loop_summaries WHERE loop IN (SELECT loop FROM loop_totals EXCEPT SELECT id FROM threads)",
      "DELETE FROM loop_totals WHERE loop NOT IN (SELECT id FROM threads)",
      "DELETE FROM open_ticks WHERE loop NOT IN (SELECT id FROM threads)",
      "DELETE FROM handle_readings WHERE loop NOT IN (SELECT id FROM threads)",
      "DELETE FROM handle_groups WHERE loop NOT IN (SELECT id FROM threads)",
      "DELETE FROM pools WHERE process NOT IN (SELECT id FROM processes)",
      "DELETE FROM work_kinds WHERE process NOT IN (SELECT id FROM processes)",
      "DELETE FROM open_work WHERE process NOT IN (SELECT id FROM processes)",
  };
  int64_t changes = sqlite3_total_changes64(writer->database.handle);
  writer_change(writer,
                "DELETE FROM threads WHERE end_ns <= ? AND id NOT IN (SELECT loop FROM episodes WHERE loop)"
                " AND id < (SELECT max(id) FROM threads)",
                sql_integer(writer->reach_ns));
  writer_change(writer,
                "DELETE FROM processes WHERE end_ns <= ?"
                " AND id NOT IN (SELECT process FROM threads UNION SELECT process FROM episodes)",
                sql_integer(writer->reach_ns));
  if (sqlite3_total_changes64(writer->database.handle) == changes) return;
  for (size_t i = 0; i < G_N_ELEMENTS(orphans); i++) writer_change(writer, orphans[i]);
}

static int64_t ended_episodes(struct trace_writer *writer) {
  return database_measure(&writer->database, "SELECT count(*) FROM episodes") -
         g_hash_table_size(writer->ongoing_episodes);
}

#define OLDEST_EPISODES                                                                                    \
  "(SELECT id FROM episodes WHERE NOT ongoing AND start_ns <= ?1 AND id < (SELECT max(id) FROM episodes) " \
  "ORDER BY id LIMIT ?2)"

static void drop_episodes(struct trace_writer *writer, int64_t count) {
  struct value reach = sql_integer(writer->reach_ns);
  writer_change(writer, "DELETE FROM samples WHERE episode IN " OLDEST_EPISODES, reach, sql_integer(count));
  writer_change(writer, "DELETE FROM parts WHERE episode IN " OLDEST_EPISODES, reach, sql_integer(count));
  writer_change(writer, "DELETE FROM episodes WHERE id IN " OLDEST_EPISODES, reach, sql_integer(count));
  if (sqlite3_changes(writer->database.handle) > 0) stacks_drop_unused(writer, true);
}

static void keep_to_age(struct trace_writer *writer) {
  if (writer->latest_ns < writer->next_pruning_ns || writer->latest_ns - writer->keep_ns <= writer->reach_ns)
    return;
  writer->next_pruning_ns = writer->latest_ns + writer->keep_ns / STEPS;
  drop_before(writer, writer->latest_ns - writer->keep_ns);
  int64_t spare = ended_episodes(writer) - KEPT_EPISODES;
  if (spare > KEPT_EPISODES / 10) drop_episodes(writer, spare);
  drop_ended(writer);
  writer_end_transaction(writer);
}

// Each step is a transaction of its own, so that the log stays small.
static bool shrink_to(struct trace_writer *writer, int64_t bytes) {
  while (used_bytes(writer) > bytes && !writer->held_back && !writer->database.failure) {
    int64_t left_ns = writer->latest_ns - writer->reach_ns,
            episodes = left_ns > 0 ? 0 : ended_episodes(writer);
    if (left_ns > 0)
      drop_before(writer, writer->reach_ns + MIN(left_ns / STEPS + NS_PER_MS, left_ns));
    else
      drop_episodes(writer, episodes / 8 + 1);
    drop_ended(writer);
    writer_end_transaction(writer);
    if (left_ns <= 0 && ended_episodes(writer) == episodes) return false;
  }
  return true;
}

void retention_prune(struct trace_writer *writer) {
  if (writer->held_back) return;
  if (writer->keep_ns) keep_to_age(writer);
  int64_t most_bytes = writer->max_bytes * 3 / 4;
  if (!writer->max_bytes || writer->stop || used_bytes(writer) <= most_bytes) return;
  if (shrink_to(writer, most_bytes - most_bytes / STEPS) || used_bytes(writer) <= most_bytes) return;
  (void)fail(&writer->stop,
             "cannot keep %s within its size: what is still running fills it; give a larger size",
             writer->path);
}
