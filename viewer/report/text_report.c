// The report as plain text, fit to paste in a ticket.
#include <string.h>

#include "viewer/report/report.h"
#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { LINE_WIDTH = 100, MOST_FINDINGS = 20, MOST_LOOPS = 40, MOST_POOLS = 10, MOST_FRAMES_SHOWN = 14 };

// Later lines line up under the first word. Nothing is added for NULL.
static void paragraph(GString *text, const char *lead, const char *untrusted) {
  if (!untrusted) return;
  g_autofree char *safe = text_safe(untrusted);
  g_auto(GStrv) words = g_strsplit(safe, " ", -1);
  int indent = (int)strlen(lead), column = indent;
  g_string_append(text, lead);
  for (char **word = words; *word; word++) {
    int width = text_width(*word), gap = word > words;
    if (gap && column + gap + width > LINE_WIDTH) {
      g_string_append_printf(text, "\n%*s", indent, "");
      column = indent, gap = 0;
    }
    g_string_append_printf(text, "%*s%s", gap, "", *word);
    column += gap + width;
  }
  g_string_append_c(text, '\n');
}

static void paragraph_taking(GString *text, const char *lead, char *safe) {
  paragraph(text, lead, safe);
  g_free(safe);
}

// The innermost frames, the application's own, and what those called and were called by.
static bool is_telling(const GArray *frames, int index) {
  enum { INNERMOST = 3, CALLED = 3, CALLING = 2 };
  bool any_own = false;
  for (int i = 0; i < (int)frames->len; i++) {
    if (!g_array_index(frames, struct frame, i).application) continue;
    if (index >= i - CALLED && index <= i + CALLING) return true;
    any_own = true;
  }
  return index < INNERMOST || !any_own;
}

static void append_stack(GString *text, struct trace *trace, int64_t stack, bool whole) {
  g_autoptr(GArray) frames = trace_stack(trace, stack);
  int shown = 0, skipped = 0, index = 0;
  EACH (struct frame, frame, frames) {
    bool show = whole || (shown < MOST_FRAMES_SHOWN && is_telling(frames, index++));
    skipped += !show;
    if (skipped && (show || frame + 1 == frame_end))
      g_string_append_printf(text, "%15s(%d more frame%s)\n", "", skipped, skipped == 1 ? "" : "s");
    if (!show) continue;
    g_autofree char *line = wording_frame(frame, false);
    g_string_append_printf(text, "%-13s%c %s\n", shown++ ? "" : "   Stack:", frame->application ? '>' : ' ',
                           line);
    skipped = 0;
  }
}

static void append_finding(GString *text, const struct overview *overview, const struct finding *finding,
                           int number) {
  struct episode worst = {0};
  trace_episode(overview->trace, finding->worst, &worst);
  g_autofree char *title = wording_finding(overview->trace, finding, false);
  g_string_append_printf(text, "\n%d. %s\n", number, title);
  if (!overview->instant) paragraph_taking(text, "   ", describe_extent(overview, finding));
  paragraph(text, "   Evidence: ", finding->detail);
  paragraph(text, "   Advice:   ", finding->advice);
  if (overview->instant) return;
  paragraph_taking(text, "   When:     ", describe_occurrences(overview, finding));
  paragraph_taking(text, finding->count > 1 ? "   Longest:  " : "   Time:     ", describe_samples(&worst));
  append_stack(text, overview->trace, worst.stack, false);
}

static void append_rest(GString *text, guint count, guint limit, const char *noun) {
  if (count > limit)
    g_string_append_printf(text, "\n%s more %s are in 'report --json'.\n", format_count(count - limit).text,
                           noun);
}

static void append_findings(GString *text, const struct overview *overview) {
  guint count = overview->findings->len;
  if (count > 0)
    g_string_append_printf(text, "\n%s finding%s\n", format_count(count).text, count == 1 ? "" : "s");
  for (guint i = 0; i < MIN(count, MOST_FINDINGS); i++)
    append_finding(text, overview, &g_array_index(overview->findings, struct finding, i), (int)i + 1);
  append_rest(text, count, MOST_FINDINGS, "findings");
}

static void append_sheet(GString *text, const char *title, struct sheet sheet) {
  g_string_append_printf(text, "\n%s\n", title);
  sheet_end(&sheet, "  ", text);
}

static void append_figures(GString *text, const struct overview *overview) {
  g_autoptr(GArray) loops = worst_loops(overview, MOST_LOOPS);
  if (loops->len > 0) append_sheet(text, "Loops", tabulate_loops(loops));
  if (loops->len > 0) append_sheet(text, "Time by phase", tabulate_phases(loops));
  append_rest(text, overview->loops->len, MOST_LOOPS, "loops");
  guint pools = 0;
  EACH (struct pool_overview, pool, overview->pools) {
    if (pool->kinds->len == 0 || ++pools > MOST_POOLS) continue;
    g_autofree char *title = describe_pool(pool);
    append_sheet(text, title, tabulate_work(pool));
  }
  append_rest(text, pools, MOST_POOLS, "threadpools");
}

static void append_recording(GString *text, const struct overview *overview) {
  paragraph_taking(text, "", describe_recording(overview));
  append_findings(text, overview);
  if (overview->findings->len == 0)
    paragraph_taking(g_string_append(text, "\nNo findings\n"), "  ", describe_health(overview));
  append_figures(text, overview);
  g_auto(GStrv) others = describe_other_episodes(overview);
  if (*others) g_string_append(text, "\nLong, but not stalls\n");
  for (char **line = others; *line; line++) g_string_append_printf(text, "  %s\n", *line);
}

static const char *describe_state(const struct episode *episode) {
  if (!episode) return "not seen";
  switch (episode->kind) {
  case EPISODE_STALL:
    return "stalled";
  case EPISODE_STARTUP:
    return "starting up";
  case EPISODE_OUTSIDE:
    return "outside its loop";
  case EPISODE_PARKED:
    return "waiting for its next job";
  default:
    return episode->phase == PHASE_WAIT ? "idle, waiting for events" : "busy";
  }
}

static void append_loop_instant(GString *text, const struct overview *overview,
                                const struct loop_status *status) {
  const struct episode *episode = overview_episode_of(overview, status->loop.id);
  g_autofree char *place = wording_loop(overview->trace, status->loop.process, status->loop.id);
  g_string_append_printf(text, "\n%s: %s", place, describe_state(episode));
  if (episode && episode->phase < PHASE_COUNT)
    g_string_append_printf(text, " in the %s phase", phase_name(episode->phase));
  if (episode && episode->kind == EPISODE_STALL && episode->duration_ns > 0)
    g_string_append_printf(text, ", for at least %s", format_duration(episode->duration_ns).text);
  g_string_append_c(text, '\n');
  paragraph(text, "   Runtime:  ", status->process->runtime);
  paragraph(text, "   Handles:  ", status->loop.handles);
  if (!episode) return;
  if (!g_str_equal(episode->cause, "unknown")) paragraph(text, "   Cause:    ", episode->cause);
  paragraph(text, "   Evidence: ", episode->detail);
  append_stack(text, overview->trace, episode->stack, true);
}

static void append_pool_instant(GString *text, const struct overview *overview,
                                const struct pool_overview *pool) {
  g_autoptr(GArray) outstanding = trace_outstanding_work(overview->trace, pool->status->process, SIZE_MAX);
  struct sheet sheet = sheet_begin("lll");
  EACH (struct work, work, outstanding) {
    if (!work_is_running(work)) continue;
    g_autofree char *worker =
        work->worker ? g_strdup_printf("worker %d", work->worker) : g_strdup("a worker");
    sheet_add_row(&sheet, worker, work->kind, work->detail);
  }
  g_string_append_printf(text, "\npid %d threadpool: %d", pool->pid, pool->running);
  if (pool->threads >= 0) g_string_append_printf(text, " of %d", pool->threads);
  g_string_append(text, " busy");
  if (pool->queued >= 0) g_string_append_printf(text, ", %s queued", format_count(pool->queued).text);
  sheet_end(&sheet, "   ", g_string_append_c(text, '\n'));
}

static void append_instant(GString *text, const struct overview *overview) {
  g_string_append_printf(text, "At %s.\n", format_date(overview->recording, 0).text);
  append_findings(text, overview);
  EACH (struct loop_overview, loop, overview->loops) append_loop_instant(text, overview, loop->status);
  EACH (struct pool_overview, pool, overview->pools) append_pool_instant(text, overview, pool);
}

void report_print_text(struct trace *trace, struct range range, FILE *stream) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  g_autoptr(GString) text = g_string_new(NULL);
  paragraph(text, "", overview.recording->target);
  (overview.instant ? append_instant : append_recording)(text, &overview);
  g_autofree char *cost = overview.instant ? NULL : describe_cost(&overview);
  if (overview.notes->len > 0 || cost) g_string_append(text, "\nNotes\n");
  for (guint i = 0; i < overview.notes->len; i++) paragraph(text, "  - ", overview.notes->pdata[i]);
  paragraph(text, "  - ", cost);
  fputs(text->str, stream);
}
