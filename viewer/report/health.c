// What a report with no finding has seen, and what that rules out.
#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { MOST_WINDOWS = 1000 };
static const double saturated = 0.9;

struct peak {
  int64_t window_ns;
  double utilization;  // or UNMEASURED
};

// An average would let quiet minutes hide a bad spell.
static struct peak busiest_window(const struct overview *overview) {
  struct peak peak = {NS_PER_S, UNMEASURED};
  int64_t from_ns = MAX(overview->span.from_ns, trace_reach_ns(overview->trace));
  while ((overview->span.to_ns - from_ns) / peak.window_ns > MOST_WINDOWS) peak.window_ns *= 10;
  from_ns += (peak.window_ns - from_ns % peak.window_ns) % peak.window_ns;
  struct grid grid = {from_ns, peak.window_ns,
                      (size_t)(MAX(overview->span.to_ns - from_ns, 0) / peak.window_ns)};
  if (grid.count < 2) return peak;
  g_autofree struct loop_column *columns = g_new(struct loop_column, grid.count);
  EACH (struct loop_overview, loop, overview->loops) {
    trace_loop_columns(overview->trace, loop->status->loop.id, grid, columns);
    for (size_t i = 0; i < grid.count; i++) {
      double busy_ns = 0;
      for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) busy_ns += (double)columns[i].state_ns[phase];
      peak.utilization = MAX(peak.utilization, busy_ns / (double)grid.width_ns);
    }
  }
  return peak;
}

struct verdicts {
  GString *cleared, *open;
};

// Takes `seen`, the evidence.
static void judge(struct verdicts *verdicts, const char *suspect, char *seen, bool innocent,
                  const char *gap) {
  GString *list = innocent && !gap ? verdicts->cleared : verdicts->open;
  g_string_append_printf(list, "%s%s (%s)", list->len ? ", " : "", suspect, seen);
  g_free(seen);
}

static void judge_loops(struct verdicts *verdicts, const struct overview *overview) {
  const struct extremes *worst = &overview->worst;
  const char *gap = overview->coverage.gap[ASPECT_LAG], *about = overview->coverage.estimated ? "about " : "";
  int64_t margin_ns = overview->coverage.estimated ? WATCHING_ERROR_NS : 0;
  if (worst->lag_ns >= 0)
    judge(verdicts, "a blocked loop",
          g_strdup_printf("the longest delay %swas %s%s", gap ? "seen " : "", about,
                          format_duration(worst->lag_ns).text),
          worst->lag_ns + margin_ns < overview->recording->threshold_ns,
          gap ? gap : overview->coverage.gap[ASPECT_STALLS]);
  struct peak peak = busiest_window(overview);
  GString *seen = g_string_new(NULL);
  g_string_printf(seen, "utilization was %s%s", about, format_percent(worst->utilization).text);
  if (peak.utilization >= 0)
    g_string_append_printf(seen, ", and %s in the busiest %s", format_percent(peak.utilization).text,
                           peak.window_ns == NS_PER_S ? "second" : format_duration(peak.window_ns).text);
  judge(verdicts, "a saturated loop", g_string_free(seen, false),
        MAX(worst->utilization, peak.utilization) < saturated, gap);
}

static void judge_pools(struct verdicts *verdicts, const struct overview *overview) {
  const char *gap = overview->coverage.gap[ASPECT_WORK];
  int64_t wait_ns = overview->worst.wait_ns;
  judge(verdicts, "a full threadpool",
        wait_ns < 0
            ? g_strdup("no work was seen")
            : g_strdup_printf("the longest wait %swas %s", gap ? "seen " : "", format_duration(wait_ns).text),
        wait_ns < overview->recording->threshold_ns, gap);
}

char *report_health(const struct overview *overview) {
  if (overview->worst.utilization < 0)
    return g_strdup("No event loop was seen to turn, so nothing is ruled out.");
  g_autoptr(GString) cleared = g_string_new(NULL), open = g_string_new(NULL);
  struct verdicts verdicts = {cleared, open};
  judge_loops(&verdicts, overview);
  judge_pools(&verdicts, overview);
  const char *const *gaps = overview->coverage.gap,
                    *gap = gaps[ASPECT_STALLS] ? gaps[ASPECT_STALLS] : gaps[ASPECT_LAG];
  GString *text = g_string_new(NULL);
  struct figure threshold = format_duration(overview->recording->threshold_ns);
  if (gap)
    g_string_printf(text, "No stall of %s or more was seen, but one may have been missed, because %s.",
                    threshold.text, gap);
  else
    g_string_printf(text, "There was no stall of %s or more.", threshold.text);
  if (cleared->len) g_string_append_printf(text, " Ruled out: %s.", cleared->str);
  if (open->len) g_string_append_printf(text, " Still possible: %s.", open->str);
  if (gaps[ASPECT_WORK] && gaps[ASPECT_WORK] != gap)
    g_string_append_printf(text, " Work may have been missed, because %s.", gaps[ASPECT_WORK]);
  return text_finish(text);
}
