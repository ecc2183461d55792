#include "classroom/curriculum/facts.h"

#include <string.h>

#include "classroom/playback/reasons.h"
#include "classroom/playback/timeline.h"
#include "viewer/text.h"
#include "viewer/wording.h"

#define NOT_MEASURED "(not measured)"

// A fact appends nothing when the run does not show it.
struct query {
  const struct playback *playback;
  const char *argument;
  const struct step *step;  // the first that the argument names, or NULL
  GString *text;
};

static void append_item(GString *list, const char *item) {
  g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

static void append_counted(GString *text, int64_t count, const char *noun) {
  g_string_append_printf(text, "%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
}

// Those of the names given, in the order in which they ran.
static void order(const struct query *query) {
  g_auto(GStrv) names = g_strsplit(query->argument, " ", -1);
  for (size_t i = 0; i < query->playback->count; i++) {
    const char *name = playback_step(query->playback, i)->name;
    if (g_strv_contains((const char *const *)names, name)) append_item(query->text, name);
  }
}

static void where(const struct query *query) {
  g_autofree char *text = query->step ? step_where(query->step) : NULL;
  if (text) g_string_append(query->text, text);
}

static void phase(const struct query *query) {
  if (query->step) g_string_append(query->text, phase_name(query->step->phase));
}

static void queue(const struct query *query) {
  if (query->step) g_string_append(query->text, queue_name(query->step->queue));
}

static void took(const struct query *query) {
  if (query->step)
    g_string_append(query->text, format_duration(query->step->end_ns - query->step->start_ns).text);
}

// How many steps of that name there were, and in how many ticks.
static void spread(const struct query *query) {
  int64_t steps = 0, ticks = 0, last_tick = INT64_MIN;
  for (size_t i = 0; i < query->playback->count; i++) {
    const struct step *step = playback_step(query->playback, i);
    if (strcmp(step->name, query->argument) != 0) continue;
    steps++;
    ticks += step->tick != last_tick && step->tick > 0;
    last_tick = step->tick;
  }
  append_counted(query->text, steps, query->argument);
  g_string_append(query->text, ticks ? " ran in " : " ran before the loop's first tick");
  if (ticks) append_counted(query->text, ticks, "tick");
}

static char *whole_output(const struct playback *playback) {
  GString *output = g_string_new(NULL);
  for (size_t i = 0; i < playback->count; i++) g_string_append(output, playback_step(playback, i)->output);
  return g_strchomp(g_string_free(output, false));
}

// The output, from the line that begins with the argument.
static void table(const struct query *query) {
  g_autofree char *output = whole_output(query->playback);
  const char *start = strstr(output, query->argument);
  if (start) g_string_append(query->text, start);
}

// What the program or its client printed after "ARGUMENT: ", each time.
static void printed(const struct query *query) {
  g_autofree char *output = whole_output(query->playback);
  g_autofree char *label = g_strconcat(query->argument, ": ", NULL);
  for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
    const char *found = strstr(line, label);
    if (found) append_item(query->text, found + strlen(label));
  }
}

static void phases(const struct query *query) {
  for (int i = 0; i < PHASE_COUNT; i++)
    append_item(query->text, phase_name(playback_phase(query->playback, i)));
}

static void cores(const struct query *query) {
  append_counted(query->text, g_get_num_processors(), "core");
}

static void length(const struct query *query) {
  g_string_append(query->text, format_duration(timeline_length_ns(query->playback)).text);
}

static void libuv(const struct query *query) {
  const char *version = query->playback->loop->process->libuv;
  if (version) g_string_append(query->text, version);
}

static void longest(const struct query *query) {
  g_string_append(query->text, format_duration(query->playback->loop->totals.lag_ns.max).text);
}

static void asleep(const struct query *query) {
  double utilization = query->playback->loop->totals.utilization;
  if (utilization >= 0) g_string_append(query->text, format_percent(1 - utilization).text);
}

static const struct work *work_at(const struct query *query, guint index) {
  return index < query->playback->work->len ? &g_array_index(query->playback->work, struct work, index)
                                            : NULL;
}

static void requests(const struct query *query) {
  append_counted(query->text, query->playback->work->len, "request");
}

static void kinds(const struct query *query) {
  const struct work *work;
  for (guint i = 0; (work = work_at(query, i)); i++)
    append_item(query->text, work->kind ? work->kind : "work");
}

static void workers(const struct query *query) {
  g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
  const struct work *work;
  for (guint i = 0; (work = work_at(query, i)); i++)
    if (work->worker) g_hash_table_add(seen, (void *)&work->worker);
  append_counted(query->text, g_hash_table_size(seen), "thread");
}

static int64_t between(int64_t from_ns, int64_t to_ns) {
  return from_ns == UNMEASURED || to_ns == UNMEASURED ? UNMEASURED : MAX(to_ns - from_ns, 0);
}

static void pool_wait(const struct query *query) {
  int64_t longest_ns = UNMEASURED;
  const struct work *work;
  for (guint i = 0; (work = work_at(query, i)); i++)
    longest_ns = MAX(longest_ns, between(work->queued_ns, work->started_ns));
  g_string_append(query->text, format_duration(longest_ns).text);
}

static void journey(const struct query *query) {
  const struct work *work;
  for (guint i = 0; (work = work_at(query, i)); i++) {
    if (!i) g_string_append(query->text, "request        worker    queued   running  until called back");
    g_string_append_printf(query->text, "\n%-15s%6d%10s%10s%10s", work->kind ? work->kind : "work",
                           work->worker, format_duration(between(work->queued_ns, work->started_ns)).text,
                           format_duration(between(work->started_ns, work->finished_ns)).text,
                           format_duration(between(work->finished_ns, work->called_back_ns)).text);
  }
}

static void lines_printed(const struct query *query) {
  g_autofree char *output = whole_output(query->playback);
  for (char *rest = output, *line; (line = strsep(&rest, "\n"));) append_item(query->text, line);
}

static void engine_jobs(const struct query *query) {
  int64_t count = 0;
  for (size_t i = 0; i < query->playback->count; i++) {
    const struct step *step = playback_step(query->playback, i);
    count += step->queue == QUEUE_PROMISES && !step->code.source && !step->housekeeping;
  }
  append_counted(query->text, count, "job");
}

static void first_phase(const struct query *query) {
  g_string_append(query->text, phase_name(playback_phase(query->playback, 0)));
}

static void tick(const struct query *query) {
  if (query->step) g_string_append(query->text, format_count(query->step->tick).text);
}

// The worst, as `top` and `report` word it.
static void finding(const struct query *query) {
  g_autoptr(GArray) findings = trace_findings(query->playback->trace, ALL_TIME);
  g_autofree char *text = findings->len ? wording_finding(query->playback->trace,
                                                          &g_array_index(findings, struct finding, 0), true)
                                        : NULL;
  if (text) g_string_append(query->text, text);
}

static const struct fact {
  const char *name;
  void (*append)(const struct query *query);
  bool needs_loop;
} facts[] = {
    {"order", order, false},
    {"where", where, true},
    {"phase", phase, true},
    {"queue", queue, false},
    {"took", took, false},
    {"spread", spread, true},
    {"table", table, false},
    {"printed", printed, false},
    {"phases", phases, true},
    {"cores", cores, false},
    {"length", length, false},
    {"libuv", libuv, true},
    {"longest", longest, true},
    {"asleep", asleep, true},
    {"requests", requests, true},
    {"kinds", kinds, true},
    {"workers", workers, true},
    {"pool_wait", pool_wait, true},
    {"journey", journey, true},
    {"lines", lines_printed, false},
    {"engine_jobs", engine_jobs, false},
    {"first_phase", first_phase, true},
    {"tick", tick, true},
    {"finding", finding, true},
};

static gboolean replace(const GMatchInfo *match, GString *result, void *data) {
  const struct playback *playback = data;
  g_autofree char *name = g_match_info_fetch(match, 1);
  g_autofree char *argument = g_match_info_fetch(match, 2);
  g_autoptr(GString) text = g_string_new(NULL);
  struct query query = {playback, argument, NULL, text};
  for (size_t i = playback->count; i-- > 0;)
    if (strcmp(playback_step(playback, i)->name, argument) == 0) query.step = playback_step(playback, i);
  for (const struct fact *fact = facts; fact < facts + G_N_ELEMENTS(facts); fact++)
    if (strcmp(fact->name, name) == 0 && (playback->loop || !fact->needs_loop)) fact->append(&query);
  g_string_append(result, text->len ? text->str : NOT_MEASURED);
  return false;
}

static gboolean choose(const GMatchInfo *match, GString *result, G_GNUC_UNUSED void *data) {
  enum { WHOLE, LEFT, RIGHT, IF_SAME, OTHERWISE };
  g_auto(GStrv) parts = g_match_info_fetch_all(match);
  bool measured = !strstr(parts[LEFT], NOT_MEASURED) && !strstr(parts[RIGHT], NOT_MEASURED);
  g_string_append(
      result, !measured ? NOT_MEASURED : parts[strcmp(parts[LEFT], parts[RIGHT]) == 0 ? IF_SAME : OTHERWISE]);
  return false;
}

char *facts_fill(const char *template, const struct playback *playback) {
  g_autoptr(GRegex) fact = g_regex_new("\\{(\\w+) ?([^}]*)\\}", 0, 0, NULL);
  g_autoptr(GRegex) choice = g_regex_new("\\[if ([^]=]*)=([^]|]*)\\|([^]|]*)\\|([^]]*)\\]", 0, 0, NULL);
  g_autofree char *filled = g_regex_replace_eval(fact, template, -1, 0, 0, replace, (void *)playback, NULL);
  return g_regex_replace_eval(choice, filled, -1, 0, 0, choose, NULL, NULL);
}
