// What is stored as one ordinary row each.
#include "trace/write/internal.h"

static struct value id_of(int64_t *id, int64_t *last_id) {
  if (*id == 0) *id = ++*last_id;
  return sql_integer(*id);
}

void trace_write_process(struct trace_writer *writer, struct process *process) {
  writer_change(writer, "REPLACE INTO processes VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                id_of(&process->id, &writer->last_id.process), sql_integer(process->pid),
                sql_text(process->command), sql_text(process->runtime), sql_text(process->libuv),
                sql_text(source_names[process->source]), sql_text(process->note),
                sql_integer(process->start_ns), sql_measure(process->end_ns), sql_measure(process->exit_code),
                sql_measure(process->exit_signal), sql_measure(process->pool_threads),
                sql_text(process->name));
  if (process->end_ns < 0) return;
  pools_finish(writer, process->id);
  vitals_finish(writer, process->id);
}

void trace_write_loop(struct trace_writer *writer, struct loop *loop) {
  writer_change(writer, "REPLACE INTO threads VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
                id_of(&loop->id, &writer->last_id.loop), sql_integer(loop->process), sql_integer(loop->tid),
                sql_text(loop->name), sql_integer(loop->ticks_estimated), sql_text(loop->handles),
                sql_integer(loop->start_ns), sql_measure(loop->end_ns));
  if (loop->end_ns >= 0) loops_finish(writer, loop->id);
}

void trace_write_stretch(struct trace_writer *writer, struct stretch *stretch) {
  writer_change(writer, "REPLACE INTO stretches VALUES(?, ?, ?, ?, ?, ?)",
                id_of(&stretch->id, &writer->last_id.stretch), sql_text(stretch_kind_names[stretch->kind]),
                sql_reference(stretch->process), sql_integer(stretch->start_ns), sql_measure(stretch->end_ns),
                sql_integer(stretch->count));
}

// These totals outlive the episodes that retention drops. Each counts once, when it ends and its cause is
// final.
static void count_episode(struct trace_writer *writer, const struct episode *episode, bool added) {
  if (episode->ongoing) {
    if (added) g_hash_table_add(writer->ongoing_episodes, g_memdup2(&episode->id, sizeof episode->id));
    return;
  }
  bool ended = added || g_hash_table_remove(writer->ongoing_episodes, &episode->id);
  if (!ended || episode->kind > EPISODE_FAULT) return;
  writer_change(
      writer,
      "INSERT INTO cause_totals VALUES(?1, 1, ?2, ?3, coalesce((SELECT name FROM processes WHERE id = ?4"
      " AND (name IN (SELECT name FROM cause_totals)"
      " OR (SELECT count(DISTINCT name) FROM cause_totals) < ?5)), ''))"
      " ON CONFLICT DO UPDATE SET count = count + 1, total_ns = total_ns + ?2",
      sql_text(episode->cause ? episode->cause : "unknown"), sql_integer(episode->duration_ns),
      sql_text(episode_kind_names[episode->kind]), sql_integer(episode->process),
      sql_integer(MOST_COUNTED_NAMES));
}

void trace_write_episode(struct trace_writer *writer, struct episode *episode,
                         const struct sample_group *groups, size_t group_count) {
  bool added = episode->id == 0;
  struct value id = id_of(&episode->id, &writer->last_id.episode);
  writer_change(
      writer,
      "REPLACE INTO episodes VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      id, sql_text(episode_kind_names[episode->kind]), sql_integer(episode->process),
      sql_reference(episode->loop), sql_integer(episode->start_ns), sql_integer(episode->duration_ns),
      sql_integer(episode->ongoing), sql_integer(episode->began_earlier),
      sql_text(episode->phase == PHASE_UNKNOWN ? NULL : phase_name(episode->phase)),
      sql_integer(episode->phase_inferred), sql_text(episode->cause ? episode->cause : "unknown"),
      sql_text(episode->detail), sql_text(episode->advice), sql_measure(episode->running_ns),
      sql_measure(episode->asleep_ns), sql_measure(episode->runnable_ns), sql_reference(episode->culprit),
      sql_reference(episode->stack), sql_integer(episode->samples), sql_reference(episode->request),
      sql_text(episode->package), sql_text(episode->trigger), sql_text(episode->task),
      sql_measure(episode->waiting));
  stacks_keep(writer, episode->stack);
  for (size_t i = 0; i < group_count; i++) stacks_keep(writer, groups[i].stack);
  if (!added) writer_change(writer, "DELETE FROM samples WHERE episode = ?", id);
  for (size_t i = 0; i < group_count; i++)
    writer_change(writer,
                  "INSERT INTO samples VALUES(?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET count = count + ?4",
                  id, sql_integer(groups[i].stack), sql_text(thread_state_names[groups[i].state]),
                  sql_integer(groups[i].count));
  count_episode(writer, episode, added);
  writer_pace(writer);
}

void trace_write_parts(struct trace_writer *writer, int64_t episode, const struct part *parts, size_t count) {
  writer_change(writer, "DELETE FROM parts WHERE episode = ?", sql_integer(episode));
  for (size_t i = 0; i < MIN(count, MOST_PARTS); i++)
    writer_change(writer, "INSERT INTO parts VALUES(?, ?, ?, ?, ?, ?, ?)", sql_integer(episode),
                  sql_integer((int64_t)i), sql_text(parts[i].cause ? parts[i].cause : "unknown"),
                  sql_text(parts[i].detail), sql_text(parts[i].package), sql_reference(parts[i].culprit),
                  sql_integer(parts[i].time_ns));
}

void trace_write_annotation(struct trace_writer *writer, const struct annotation *annotation) {
  if (writer_drops(writer, 1, annotation->time_ns, annotation->time_ns)) return;
  writer_change(writer, "INSERT INTO annotations VALUES(NULL, ?, ?, ?, ?, ?, ?)",
                sql_integer(annotation->process), sql_integer(annotation->tid), sql_text(annotation->name),
                sql_integer(annotation->counter), sql_integer(annotation->time_ns),
                sql_integer(annotation->value));
  writer_pace(writer);
}

void trace_write_output(struct trace_writer *writer, int64_t time_ns, const char *line, size_t length) {
  if (writer_drops(writer, 1, time_ns, time_ns)) return;
  writer_change(writer, "INSERT INTO output VALUES(?, ?, ?)", sql_integer(++writer->last_id.output),
                sql_integer(time_ns), sql_text_sized(length ? line : "", length));
  writer_pace(writer);
}
