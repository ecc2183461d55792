// A finding in words.
#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { MOST_OCCURRENCES = 4, MOST_REQUESTS = 3, MOST_PLACES = 3 };

// What a finding's episodes have in common.
struct tally {
  int64_t with_request, with_trigger, with_task;  // the last two, with the finding's own
  int64_t in_phase_ns;
  const struct episode *worst, *unfinished;
};

static struct tally tally_episodes(const struct overview *overview, const struct finding *finding) {
  struct tally tally = {.worst = overview_episode(overview, finding->worst)};
  EACH (struct finding_request, request, finding->requests) tally.with_request += request->count;
  EACH (int64_t, id, finding->episodes) {
    const struct episode *episode = overview_episode(overview, *id);
    tally.with_trigger += finding->trigger && g_strcmp0(episode->trigger, finding->trigger) == 0;
    tally.with_task += finding->task && g_strcmp0(episode->task, finding->task) == 0;
    if (episode->phase == finding->phase) tally.in_phase_ns += episode->duration_ns;
    if (episode->ongoing && tally.unfinished != tally.worst) tally.unfinished = episode;
  }
  return tally;
}

// Begins a clause that is true of `count` of the finding's episodes.
static void begin_clause(GString *text, const struct finding *finding, int64_t count) {
  g_string_append(text, ", ");
  if (count < finding->count) g_string_append_printf(text, "%s of them ", format_count(count).text);
}

static void append_requests(GString *text, const struct finding *finding, int64_t with_request) {
  guint count = finding->requests->len, named = MIN(count, MOST_REQUESTS);
  begin_clause(text, finding, with_request);
  // A spell lasts for many requests, and keeps only the one that took most of it.
  g_string_append(text, finding->kind == EPISODE_FAULT ? "above all serving " : "serving ");
  for (guint i = 0; i < named; i++) {
    const struct finding_request *served = &g_array_index(finding->requests, struct finding_request, i);
    g_autofree char *request = wording_request(&served->request);
    g_string_append_printf(text, "%s%s", i == 0 ? "" : i + 1 == count ? " and " : ", ", request);
    if (count > 1) g_string_append_printf(text, " (%s)", format_count(served->count).text);
  }
  if (count > named)
    g_string_append_printf(text, " and %s", format_counted(count - named, "more route").text);
}

static void append_purpose(GString *text, const struct finding *finding, const struct tally *tally) {
  if (tally->with_request) append_requests(text, finding, tally->with_request);
  if (tally->with_trigger) {
    begin_clause(text, finding, tally->with_trigger);
    g_string_append_printf(text, "for %s", finding->trigger);
  }
  if (tally->with_task == finding->count) g_string_append_printf(text, ", in task %s", finding->task);
}

static void append_unfinished(GString *text, const struct overview *overview, const struct finding *finding,
                              const struct tally *tally) {
  if (finding->count == 1)
    g_string_append(text, " It");
  else if (tally->unfinished == tally->worst)
    g_string_append(text, " The longest");
  else
    report_append_moment(g_string_append(text, " The one that began at "), overview->recording,
                         tally->unfinished->start_ns);
  g_string_append(text, trace_growing(overview->trace) ? " is still going on."
                                                       : " had not ended when the recording did.");
}

static char *describe_extent(const struct overview *overview, const struct finding *finding,
                             const struct tally *tally) {
  g_autofree char *count = wording_count(finding->kind, finding->count);
  g_autofree char *length = wording_length(overview->trace, tally->worst);
  g_autofree char *during =
      wording_during(trace_process(overview->trace, tally->worst->process), finding->phase);
  g_autofree char *waiting = wording_waiting(finding->most_waiting);
  GString *text = g_string_new(count);
  if (finding->count == 1) g_string_append_printf(text, " of %s", length);
  if (*during && tally->in_phase_ns < finding->total_ns) g_string_append(text, ", mostly");
  g_string_append(text, during);
  if (finding->count > 1)
    g_string_append_printf(text, ", %s%s in all",
                           episode_was_watched(overview->trace, tally->worst) ? "about " : "",
                           format_duration(finding->total_ns).text);
  append_purpose(text, finding, tally);
  g_string_append_c(text, '.');
  if (waiting)
    g_string_append_printf(text, " %s%s.", finding->count > 1 && finding->most_waiting > 1 ? "Up to " : "",
                           waiting);
  if (tally->unfinished) append_unfinished(text, overview, finding, tally);
  return text_finish(text);
}

static char *describe_meaning(const struct finding *finding) {
  const char *meaning = finding->kind == EPISODE_FAULT ? wording_cause(finding->cause) : NULL;
  return meaning ? g_strdup_printf("%c%s.", g_ascii_toupper(*meaning), meaning + 1) : NULL;
}

static char *describe_occurrences(const struct overview *overview, const struct finding *finding) {
  GString *text = g_string_new(NULL);
  for (guint i = 0, count = finding->episodes->len; i < count; i++) {
    if (i == MOST_OCCURRENCES - 1 && count > MOST_OCCURRENCES) {
      g_string_append_printf(text, ", %s more", format_count(count - MOST_OCCURRENCES).text);
      i = count - 1;
    }
    const struct episode *episode = overview_episode(overview, g_array_index(finding->episodes, int64_t, i));
    if (i) g_string_append(text, ", ");
    if (episode->began_earlier) g_string_append(text, "by ");
    report_append_moment(text, overview->recording, episode->start_ns);
    if (count > 1) g_string_append_printf(text, " (%s)", format_duration(episode->duration_ns).text);
  }
  return text_finish(text);
}

static char *describe_places(const struct overview *overview, const struct finding *finding) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  GString *text = g_string_new(NULL);
  EACH (int64_t, id, finding->episodes) {
    const struct episode *episode = overview_episode(overview, *id);
    bool is_new = g_hash_table_add(seen, GSIZE_TO_POINTER(episode->loop ? episode->loop : -episode->process));
    if (!is_new || g_hash_table_size(seen) > MOST_PLACES) continue;
    g_autofree char *place = wording_place(overview->trace, episode);
    g_string_append_printf(text, "%s%s", text->len ? ", " : "", place);
  }
  if (g_hash_table_size(seen) > MOST_PLACES)
    g_string_append_printf(text, " and %s more", format_count(g_hash_table_size(seen) - MOST_PLACES).text);
  return text_finish(text);
}

static void append_states(GString *text, const struct episode *episode) {
  const int64_t parts_ns[] = {episode->running_ns, episode->asleep_ns, episode->runnable_ns};
  static const char *const names[] = {"running", "asleep", "waiting for a CPU"};
  int said = 0;
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    if (parts_ns[i] <= episode->duration_ns / 200) continue;
    if (text->len) g_string_append(text, said ? ", " : ": ");
    g_string_append_printf(text, "%s %s", format_duration(parts_ns[i]).text, names[i]);
    said++;
  }
  if (said)
    g_string_append_printf(text, " (estimated from %s)", format_counted(episode->samples, "sample").text);
}

static char *describe_longest(const struct overview *overview, const struct finding *finding,
                              const struct episode *worst) {
  GString *text = g_string_new(NULL);
  if (finding->count > 1) {
    g_autofree char *length = wording_length(overview->trace, worst);
    g_string_printf(text, "%s at ", length);
    report_append_moment(text, overview->recording, worst->start_ns);
  }
  append_states(text, worst);
  return text_finish(text);
}

// "3 stalls (cpu), 1 spell (accept-backlog)"
static char *describe_within(const struct overview *overview, const struct finding *finding) {
  g_autoptr(GArray) totals = g_array_new(false, true, sizeof(struct cause_total));
  EACH (int64_t, id, finding->within) {
    const struct episode *episode = overview_episode(overview, *id);
    struct cause_total *own = NULL;
    EACH (struct cause_total, total, totals)
      if (total->kind == episode->kind && g_strcmp0(total->cause, episode->cause) == 0) own = total;
    if (!own && totals->len == CAUSE_COUNT) continue;
    if (!own)
      own = &g_array_index(g_array_set_size(totals, totals->len + 1), struct cause_total, totals->len - 1);
    *own = (struct cause_total){.kind = episode->kind,
                                .cause = episode->cause,
                                .count = own->count + 1,
                                .total_ns = own->total_ns + episode->duration_ns};
  }
  GString *text = g_string_new(NULL);
  EACH (struct cause_total, total, totals) {
    g_autofree char *count = wording_count(total->kind, total->count);
    g_string_append_printf(text, "%s%s (%s) for %s", text->len ? ", " : "", count, total->cause,
                           format_duration(total->total_ns).text);
  }
  return text_finish(text);
}

// Takes the text, and adds nothing if there is none.
static void add_line(GArray *lines, const char *label, char *text) {
  struct report_line line = {label, text};
  if (text && *text)
    g_array_append_val(lines, line);
  else
    g_free(text);
}

static void clear_line(void *line) {
  g_free(((struct report_line *)line)->text);
}

GArray *report_finding(const struct overview *overview, const struct finding *finding) {
  struct trace *trace = overview->trace;
  struct tally tally = tally_episodes(overview, finding);
  GArray *lines = g_array_new(false, false, sizeof(struct report_line));
  g_array_set_clear_func(lines, clear_line);
  add_line(lines, NULL, describe_meaning(finding));
  if (!overview->instant) add_line(lines, NULL, describe_extent(overview, finding, &tally));
  add_line(lines, NULL, wording_parts(trace, finding->parts, trace_frame(trace, finding->culprit)));
  add_line(lines, "Evidence", text_safe(finding->detail));
  add_line(lines, "Advice", text_safe(finding->advice));
  add_line(lines, "Where", describe_places(overview, finding));
  if (overview->instant) return lines;
  add_line(lines, "When", describe_occurrences(overview, finding));
  add_line(lines, finding->count > 1 ? "Longest" : "Time", describe_longest(overview, finding, tally.worst));
  add_line(lines, "Also", describe_within(overview, finding));
  return lines;
}
