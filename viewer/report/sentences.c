#include "viewer/report/sentences.h"

#include <string.h>

#include "viewer/report/report.h"
#include "viewer/text.h"

enum { MOST_OCCURRENCES = 4, MOST_OTHER_EPISODES = 5 };

// With the day, if the recording is long enough to leave it in doubt.
static void append_moment(GString *text, const struct recording *recording, int64_t ns) {
  if (recording->duration_ns > NS_PER_S * 3600 * 12)
    g_string_append_printf(text, "%.10s ", format_date(recording, ns).text);
  g_string_append(text, format_clock(recording, ns, 3).text);
}

char *describe_recording(const struct overview *overview) {
  const struct recording *recording = overview->recording;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Recorded from %s for %s", format_date(recording, 0).text,
                  format_duration(recording->duration_ns).text);
  if (recording->ending) g_string_append_printf(text, "; %s", recording->ending);
  if (!overview->whole) {
    g_string_append(text, ". This report covers ");
    append_moment(text, recording, overview->span.from_ns);
    append_moment(g_string_append(text, " to "), recording, overview->span.to_ns);
  }
  return text_finish(g_string_append_c(text, '.'));
}

char *describe_cost(const struct overview *overview) {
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

static void append_phase(GString *text, enum phase phase) {
  if (phase < PHASE_COUNT) g_string_append_printf(text, " in the %s phase", phase_name(phase));
  if (phase == PHASE_OUTSIDE) g_string_append(text, " outside the loop");
}

char *describe_extent(const struct overview *overview, const struct finding *finding) {
  struct episode worst = {0};
  trace_episode(overview->trace, finding->worst, &worst);
  g_autofree char *place = wording_loop(overview->trace, worst.process, worst.loop);
  const char *noun = finding->kind == EPISODE_STALL ? "stall" : "spell",
             *bound = worst.began_earlier ? "at least " : "";
  GString *text = g_string_new(NULL);
  if (finding->count == 1)
    g_string_printf(text, "1 %s of %s%s", noun, bound, format_duration(finding->max_ns).text);
  else
    g_string_printf(text, "%s %ss", format_count(finding->count).text, noun);
  append_phase(text, finding->phase);
  if (finding->count > 1)
    g_string_append_printf(text, ", %s in all. The longest was %s%s", format_duration(finding->total_ns).text,
                           bound, format_duration(finding->max_ns).text);
  append_moment(g_string_append(text, ", at "), overview->recording, worst.start_ns);
  g_string_append_printf(text, " in %s.", place);
  if (finding->ongoing)
    g_string_append(text, trace_growing(overview->trace) ? " It is still going on."
                                                         : " It had not ended when the recording did.");
  return text_finish(text);
}

char *describe_occurrences(const struct overview *overview, const struct finding *finding) {
  if (finding->count < 2) return NULL;
  GString *text = g_string_new(NULL);
  for (guint i = 0, count = finding->episodes->len; i < count; i++) {
    struct episode episode;
    if (i == MOST_OCCURRENCES - 1 && count > MOST_OCCURRENCES) {
      g_string_append_printf(text, ", %s more", format_count(count - MOST_OCCURRENCES).text);
      i = count - 1;
    }
    if (!trace_episode(overview->trace, g_array_index(finding->episodes, int64_t, i), &episode)) continue;
    append_moment(g_string_append(text, i ? ", " : ""), overview->recording, episode.start_ns);
    g_string_append_printf(text, " (%s)", format_duration(episode.duration_ns).text);
  }
  return text_finish(text);
}

char *describe_samples(const struct episode *episode) {
  const int64_t parts_ns[] = {episode->running_ns, episode->asleep_ns, episode->runnable_ns};
  static const char *const names[] = {"running", "asleep", "waiting for a CPU"};
  GString *text = g_string_new(NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
    if (parts_ns[i] > episode->duration_ns / 200)
      g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", format_duration(parts_ns[i]).text,
                             names[i]);
  if (text->len == 0) return g_string_free(text, true);
  g_string_append_printf(text, " (estimated from %s sample%s)", format_count(episode->samples).text,
                         episode->samples == 1 ? "" : "s");
  return text_finish(text);
}

char *report_episode_line(struct trace *trace, int64_t id) {
  struct episode episode;
  trace_refresh(trace);
  return trace_episode(trace, id, &episode) ? wording_episode(trace, &episode) : NULL;
}

char *describe_health(const struct overview *overview) {
  const struct extremes *worst = &overview->worst;
  int64_t threshold_ns = overview->recording->threshold_ns;
  if (worst->utilization < 0) return g_strdup("No event loop was seen to turn, so nothing is ruled out.");
  const struct suspect {
    const char *name, *evidence;
    struct figure figure;
    bool cleared;
  } suspects[] = {
      {"a blocked loop", "the longest delay was", format_duration(worst->lag_ns),
       worst->lag_ns < threshold_ns},
      {"a saturated loop", "utilization was", format_percent(worst->utilization), worst->utilization < 0.9},
      {"a full threadpool", "the longest wait was", format_duration(worst->wait_ns),
       worst->wait_ns < threshold_ns},
  };
  GString *text = g_string_new(NULL);
  g_autoptr(GString) doubts = g_string_new(NULL);
  for (const struct suspect *suspect = suspects; suspect < suspects + G_N_ELEMENTS(suspects); suspect++) {
    GString *list = suspect->cleared ? text : doubts;
    const char *lead = list->len ? "," : suspect->cleared ? "Ruled out:" : "Not ruled out:";
    if (*suspect->figure.text)
      g_string_append_printf(list, "%s %s (%s %s)", lead, suspect->name, suspect->evidence,
                             suspect->figure.text);
  }
  g_autofree char *opening =
      g_strdup_printf("There was no stall of %s or more. ", format_duration(threshold_ns).text);
  g_string_prepend(g_string_append(text, text->len ? ". " : ""), opening);
  if (worst->wait_ns < 0) g_string_append(text, "No threadpool work was seen. ");
  g_string_append(
      text,
      doubts->len
          ? g_string_append_c(doubts, '.')->str
          : "If requests were slow meanwhile, look downstream: a database, another service or the network.");
  return text_finish(text);
}

char *describe_pool(const struct pool_overview *pool) {
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Threadpool of pid %d", pool->pid);
  if (pool->threads >= 0)
    g_string_append_printf(text, ", %d thread%s", pool->threads, pool->threads == 1 ? "" : "s");
  if (pool->max_queued >= 0)
    g_string_append_printf(text, ", at most %s queued", format_count(pool->max_queued).text);
  if (pool->partial) g_string_append(text, " (counts are partial)");
  return text_finish(text);
}

static int compare_lags(const void *left, const void *right) {
  const struct loop_overview *a = left, *b = right;
  return (a->totals.lag_ns.max < b->totals.lag_ns.max) - (a->totals.lag_ns.max > b->totals.lag_ns.max);
}

static int compare_ids(const void *left, const void *right) {
  const struct loop_overview *a = left, *b = right;
  return (a->status > b->status) - (a->status < b->status);
}

GArray *worst_loops(const struct overview *overview, size_t limit) {
  GArray *loops = g_array_copy(overview->loops);
  g_array_sort(loops, compare_lags);
  g_array_set_size(loops, (guint)MIN(loops->len, limit));
  g_array_sort(loops, compare_ids);
  return loops;
}

static void add_loop_name(struct sheet *sheet, const struct loop_status *status) {
  g_autofree char *pid = g_strdup_printf("%d", status->process->pid);
  const char *name = status->loop.name ? status->loop.name : "loop";
  g_autofree char *thread = g_strdup_printf("%s (%d)", name, status->loop.tid);
  sheet_add_row(sheet, pid, status->loop.tid == status->process->pid ? name : thread);
}

struct sheet tabulate_loops(const GArray *loops) {
  struct sheet sheet = sheet_begin("rllrrrrrr");
  sheet_add_row(&sheet, "pid", "loop", "runtime", "ticks", "busy", "lag p50", "p99", "max", "stalls");
  EACH (struct loop_overview, loop, loops) {
    const struct loop_totals *totals = &loop->totals;
    g_autofree char *ticks = g_strconcat(loop->status->loop.ticks_estimated && totals->ticks > 0 ? "~" : "",
                                         format_count(totals->ticks).text, NULL);
    add_loop_name(&sheet, loop->status);
    sheet_add_row(&sheet, loop->status->process->runtime, ticks, format_percent(totals->utilization).text,
                  format_duration(totals->lag_ns.p50).text, format_duration(totals->lag_ns.p99).text,
                  format_duration(totals->lag_ns.max).text, format_count(loop->stalls).text);
  }
  return sheet;
}

struct sheet tabulate_phases(const GArray *loops) {
  struct sheet sheet = sheet_begin("rlrrrrrrrl");
  sheet_add_row(&sheet, "pid", "loop");
  for (int phase = 0; phase < PHASE_COUNT; phase++) sheet_add(&sheet, phase_name(phase));
  sheet_add(&sheet, "");
  EACH (struct loop_overview, loop, loops) {
    add_loop_name(&sheet, loop->status);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
      sheet_add(&sheet, format_duration(loop->phase_ns[phase]).text);
    sheet_add(&sheet, loop->phases_estimated ? "estimated" : loop->phase_ns[0] < 0 ? "not measured" : "");
  }
  return sheet;
}

struct sheet tabulate_work(const struct pool_overview *pool) {
  struct sheet sheet = sheet_begin("lrrrrrrrl");
  sheet_add_row(&sheet, "work", "count", "wait p50", "p99", "max", "run p50", "p99", "max", "");
  EACH (struct work_kind, kind, pool->kinds) {
    g_autofree char *outstanding = g_strconcat(format_count(kind->outstanding).text, " unfinished", NULL);
    sheet_add_row(&sheet, kind->kind, format_count(kind->count).text, format_duration(kind->wait_ns.p50).text,
                  format_duration(kind->wait_ns.p99).text, format_duration(kind->wait_ns.max).text,
                  format_duration(kind->run_ns.p50).text, format_duration(kind->run_ns.p99).text,
                  format_duration(kind->run_ns.max).text, kind->outstanding ? outstanding : "");
  }
  return sheet;
}

static int compare_durations(const void *left, const void *right) {
  const struct episode *a = left, *b = right;
  return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

GStrv describe_other_episodes(const struct overview *overview) {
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
