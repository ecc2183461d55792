#include "viewer/report/sentences.h"

#include "viewer/folding.h"
#include "viewer/report/report.h"
#include "viewer/text.h"

enum { MOST_OTHER_EPISODES = 5 };

void report_append_moment(GString *text, const struct recording *recording, int64_t ns) {
  if (recording->duration_ns > NS_PER_S * 3600 * 12 || ns < -NS_PER_S * 3600 * 12)
    g_string_append_printf(text, "%.10s ", format_date(recording, ns).text);
  g_string_append(text, format_clock(recording, ns, 3).text);
}

char *report_recording(const struct overview *overview) {
  const struct recording *recording = overview->recording;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Recorded from %s for %s", format_date(recording, 0).text,
                  format_duration(recording->duration_ns).text);
  if (recording->ending) g_string_append_printf(text, "; %s", recording->ending);
  if (!overview->whole) {
    g_string_append(text, ". This report covers ");
    report_append_moment(text, recording, overview->span.from_ns);
    report_append_moment(g_string_append(text, " to "), recording, overview->span.to_ns);
  }
  return text_finish(g_string_append_c(text, '.'));
}

char *report_cost(const struct overview *overview) {
  const struct recording *recording = overview->recording;
  double duration_ns = (double)recording->duration_ns;
  if (duration_ns <= 0 || recording->collector_cost_ns <= 0) return NULL;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Tracing took %s of a core in loopscope",
                  format_percent((double)recording->collector_cost_ns / duration_ns).text);
  if (recording->target_cost_ns >= 0)
    g_string_append_printf(text, ", and %s (estimated) in the target",
                           format_percent((double)recording->target_cost_ns / duration_ns).text);
  return text_finish(g_string_append_c(text, '.'));
}

char *report_episode_line(struct trace *trace, int64_t id) {
  struct episode episode;
  trace_refresh(trace);
  return trace_episode(trace, id, &episode) ? wording_episode(trace, &episode) : NULL;
}

char *report_pool(const struct pool_overview *pool) {
  g_autofree char *process = wording_process(pool->process);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Threadpool of %s", process);
  if (pool->process->pool_threads >= 0)
    g_string_append_printf(text, ", %s", format_counted(pool->process->pool_threads, "thread").text);
  if (pool->max_queued >= 0)
    g_string_append_printf(text, ", at most %s queued", format_count(pool->max_queued).text);
  if (pool->partial) g_string_append(text, " (counts are partial)");
  return text_finish(text);
}

static int compare_durations(const void *left, const void *right) {
  const struct episode *a = left, *b = right;
  return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

GStrv report_other_episodes(const struct overview *overview) {
  g_autoptr(GArray) others = g_array_new(false, false, sizeof(struct episode));
  EACH (struct episode, episode, overview->episodes)
    if (episode->kind == EPISODE_STARTUP || episode->kind == EPISODE_OUTSIDE)
      g_array_append_vals(others, episode, 1);
  g_array_sort(others, compare_durations);
  GStrv lines = g_new0(char *, MOST_OTHER_EPISODES + 1);
  for (guint i = 0; i < MIN(others->len, MOST_OTHER_EPISODES); i++)
    lines[i] = wording_episode(overview->trace, &g_array_index(others, struct episode, i));
  return lines;
}

char *report_profile(const struct overview *overview) {
  const struct profile *profile = &overview->profile;
  const char *gap = overview->coverage.gap[ASPECT_PROFILE];
  if (trace_format(overview->trace) == 1)
    return g_strdup("The version that recorded this trace kept no profile.");
  if (profile->samples == 0)
    return gap ? text_printf("It is not known, because %s.", gap)
               : g_strdup("No loop was busy for long enough to be sampled.");
  int64_t unlooped_ns = 0;
  EACH (struct profile_entry, entry, overview->samples)
    if (entry->phase == PHASE_STARTUP || entry->phase == PHASE_OUTSIDE) unlooped_ns += entry->weight_ns;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Shares of %s of busy time, estimated from %s",
                  format_duration(profile->total_ns).text, format_counted(profile->samples, "sample").text);
  if (unlooped_ns > profile->total_ns / 20)
    g_string_append_printf(text, "; %s of it was in startup or outside the loop",
                           format_duration(unlooped_ns).text);
  g_string_append_c(text, '.');
  int64_t busy_ns = 0;
  EACH (struct loop_overview, loop, overview->loops) busy_ns += MAX(loop->totals.busy_ns, 0);
  if (busy_ns - (profile->total_ns - unlooped_ns) > MAX(busy_ns / 5, 100 * NS_PER_MS))
    g_string_append_printf(text, " In all, the loops were busy for %s.", format_duration(busy_ns).text);
  if (gap) g_string_append_printf(text, " Some time may be missing, because %s.", gap);
  return text_finish(text);
}

GStrv report_stack(struct trace *trace, int64_t stack, const char **remark) {
  g_autoptr(GArray) rows = folding_rows(trace, stack, FOLD_LIBRARIES);
  GStrv lines = g_new0(char *, rows->len + 1);
  for (guint i = 0; i < rows->len; i++) {
    const struct stack_row *row = &g_array_index(rows, struct stack_row, i);
    g_autofree char *text = folding_row_text(row, false);
    lines[i] = g_strconcat(row->frame.application ? "> " : "  ", text, NULL);
  }
  *remark = folding_remark(rows);
  return lines;
}
