// --fail-on: limits that a recording must keep within.
#include <string.h>

#include "viewer/report/overview.h"
#include "viewer/report/report.h"
#include "viewer/text.h"

static const struct gauge {
  const char *name, *figure;
  size_t offset;  // in struct extremes
} gauges[] = {
    {"stall", "the longest stall", offsetof(struct extremes, stall_ns)},
    {"lag", "the worst lag", offsetof(struct extremes, lag_ns)},
    {"lag-p99", "the 99th percentile of lag", offsetof(struct extremes, lag_p99_ns)},
    {"pool-wait", "the longest wait for a worker", offsetof(struct extremes, wait_ns)},
    {"pool-wait-p99", "the 99th percentile of waits for a worker", offsetof(struct extremes, wait_p99_ns)},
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

bool conditions_check(struct trace *trace, struct range range, const GArray *conditions, GString *met,
                      GError **error) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  int64_t threshold_ns = overview.recording->threshold_ns;
  bool below_threshold = false;
  EACH (struct condition, condition, conditions) {
    const struct gauge *gauge = condition->gauge;
    int64_t figure_ns = G_STRUCT_MEMBER(int64_t, &overview.worst, gauge->offset);
    below_threshold |= gauge == stall_gauge && condition->limit_ns > 0 &&
                       condition->limit_ns < threshold_ns && overview.worst.lag_ns >= condition->limit_ns;
    if (figure_ns >= condition->limit_ns)
      g_string_append_printf(met, "%s:%s was met: %s was %s\n", gauge->name,
                             format_duration(condition->limit_ns).text, gauge->figure,
                             format_duration(figure_ns).text);
  }
  if (met->len > 0) return true;
  if (below_threshold)
    return fail(error, "stalls under %s were not recorded; record with a lower --threshold, or use lag",
                format_duration(threshold_ns).text);
  return overview.worst.utilization >= 0 ||
         fail(error, "no event loop was seen to turn, so there is nothing to check");
}
