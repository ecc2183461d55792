// --fail-on: limits that a recording must keep within.
#include <string.h>

#include "viewer/report/overview.h"
#include "viewer/report/report.h"
#include "viewer/text.h"

static const struct gauge {
  const char *name, *figure;
  size_t offset;  // in struct extremes
  enum aspect aspect;
} gauges[] = {
    {"stall", "the longest stall", offsetof(struct extremes, stall_ns), ASPECT_STALLS},
    {"lag", "the worst lag", offsetof(struct extremes, lag_ns), ASPECT_LAG},
    {"lag-p99", "the 99th percentile of lag", offsetof(struct extremes, lag_p99_ns), ASPECT_LAG},
    {"pool-wait", "the longest wait for a worker", offsetof(struct extremes, wait_ns), ASPECT_WORK},
    {"pool-wait-p99", "the 99th percentile of waits for a worker", offsetof(struct extremes, wait_p99_ns),
     ASPECT_WORK},
};
static const struct gauge *const stall_gauge = &gauges[0];

static bool parse_condition(char *text, GArray *conditions, GError **error) {
  g_autofree char *shown = text_safe(text);
  char *limit = strpbrk(text, ":=");
  if (limit) *limit++ = '\0';
  struct condition condition = {0};
  for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++)
    if (g_ascii_strcasecmp(g_strstrip(text), gauges[i].name) == 0) condition.gauge = &gauges[i];
  if (!condition.gauge || (!limit && condition.gauge != stall_gauge))
    return fail_usage(
        error,
        "'%s' is not a condition; write stall, lag, lag-p99, pool-wait or pool-wait-p99 and a limit, "
        "like stall:100ms",
        shown);
  if (limit && !parse_duration(limit, &condition.limit_ns, error)) return false;
  g_array_append_val(conditions, condition);
  return true;
}

bool conditions_parse(const char *text, GArray *conditions, GError **error) {
  g_auto(GStrv) parts = g_strsplit(*text ? text : " ", ",", -1);
  for (char **part = parts; *part; part++)
    if (!parse_condition(*part, conditions, error)) return false;
  return true;
}

static int64_t figure_of(const struct overview *overview, const struct gauge *gauge) {
  return G_STRUCT_MEMBER(int64_t, &overview->worst, gauge->offset);
}

// A stall that was seen only in part may be of any length, unless a longer one shows that they end.
static bool longest_stall_is_cut_off(const struct overview *overview) {
  EACH (struct episode, episode, overview->episodes)
    if (episode->kind == EPISODE_STALL && episode->duration_ns == overview->worst.stall_ns &&
        (episode->ongoing || episode->began_earlier))
      return true;
  return false;
}

// For a condition that was not seen to be met: why it may have been met all the same, or NULL.
static char *find_doubt(const struct overview *overview, const struct condition *condition) {
  const struct gauge *gauge = condition->gauge;
  int64_t threshold_ns = overview->recording->threshold_ns, lag_ns = overview->worst.lag_ns;
  const char *gap = overview->coverage.gap[gauge->aspect];
  if (gap || gauge->aspect == ASPECT_WORK) return g_strdup(gap);
  bool on_stalls = gauge == stall_gauge;
  if (on_stalls && condition->limit_ns > 0 && condition->limit_ns < threshold_ns &&
      lag_ns >= condition->limit_ns)
    return g_strdup_printf("stalls under %s were not recorded; record with a lower --threshold, or use lag",
                           format_duration(threshold_ns).text);
  if (longest_stall_is_cut_off(overview))
    return g_strdup_printf("the longest stall, of at least %s, was not seen from its start to its end",
                           format_duration(overview->worst.stall_ns).text);
  // A delay just under the threshold is no stall, but would have been one with a better measure.
  int64_t nearest_ns =
      on_stalls ? MAX(overview->worst.stall_ns, MIN(lag_ns, threshold_ns)) : figure_of(overview, gauge);
  if (overview->coverage.estimated &&
      nearest_ns + WATCHING_ERROR_NS >= (condition->limit_ns ? condition->limit_ns : threshold_ns))
    return g_strdup_printf(
        "it came within %s of the limit, and watching from outside is no more exact than that",
        format_duration(WATCHING_ERROR_NS).text);
  return NULL;
}

static char *name_of(const struct condition *condition) {
  return g_strconcat(condition->gauge->name,
                     condition->limit_ns || condition->gauge != stall_gauge ? ":" : NULL,
                     format_duration(condition->limit_ns).text, NULL);
}

bool conditions_check(struct trace *trace, struct range range, const GArray *conditions, GString *met,
                      GError **error) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  EACH (struct condition, condition, conditions) {
    g_autofree char *name = name_of(condition);
    int64_t figure_ns = figure_of(&overview, condition->gauge);
    if (figure_ns >= condition->limit_ns)
      g_string_append_printf(met, "%s was met: %s was %s\n", name, condition->gauge->figure,
                             format_duration(figure_ns).text);
  }
  if (met->len > 0) return true;
  EACH (struct condition, condition, conditions) {
    g_autofree char *name = name_of(condition), *doubt = find_doubt(&overview, condition);
    if (doubt) return fail(error, "cannot tell whether %s was met, because %s", name, doubt);
  }
  return true;
}
