#include "viewer/report/dump.h"

#include "viewer/report/paragraphs.h"
#include "viewer/report/sentences.h"
#include "viewer/sheet.h"
#include "viewer/text.h"

enum { MOST_HANDLES = 40 };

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

// Where nothing says when a stall began, how long the dump watched it is no measure of it.
static void append_length(GString *text, const struct episode *stall) {
  struct figure length = format_duration(stall->duration_ns);
  if (!stall->began_earlier)
    g_string_append_printf(text, ", for %s%s", length.text, stall->ongoing ? " so far" : "");
  else if (stall->start_ns < 0)
    g_string_append_printf(text, ", for at least %s", length.text);
  else
    g_string_append(text, ", since some time before this dump");
}

static void append_loop(GString *text, const struct overview *overview, const struct loop_status *status) {
  struct trace *trace = overview->trace;
  const struct episode *episode = overview_episode_of(overview, status->loop.id);
  g_autofree char *place = wording_loop(trace, status->loop.process, status->loop.id);
  g_autofree char *during = wording_during(
      status->process, episode && episode->phase < PHASE_COUNT ? episode->phase : PHASE_UNKNOWN);
  g_string_append_printf(text, "\n%s: %s%s", place, describe_state(episode), during);
  if (episode && episode->kind == EPISODE_STALL && episode->duration_ns > 0) append_length(text, episode);
  g_autofree char *purpose = episode ? wording_purpose(trace, episode) : NULL;
  g_string_append_printf(text, "%s%s\n", purpose ? ", " : "", purpose ? purpose : "");
  paragraph_labelled(text, "Runtime", status->process->runtime);
  paragraph_labelled(text, "Handles", status->loop.handles);
  g_auto(GStrv) handles = report_handles(overview, status->loop.id, MOST_HANDLES);
  paragraph_list(text, "Holds", handles);
  if (!episode) return;
  if (episode->waiting > 0)
    paragraph_labelled(text, "Waiting", format_counted(episode->waiting, "connection").text);
  if (!g_str_equal(episode->cause, cause_name(CAUSE_UNKNOWN)))
    paragraph_labelled(text, "Cause", episode->cause);
  paragraph_labelled(text, "Evidence", episode->detail);
  paragraph_stack(text, trace, episode->stack);
}

static void append_pool(GString *text, const struct overview *overview, const struct pool_overview *pool) {
  g_autoptr(GArray) outstanding = trace_outstanding_work(overview->trace, pool->status->process, SIZE_MAX);
  struct sheet sheet = sheet_begin("lll");
  EACH (struct work, work, outstanding) {
    if (!work_is_running(work)) continue;
    g_autofree char *worker =
        work->worker ? g_strdup_printf("worker %d", work->worker) : g_strdup("a worker");
    sheet_add_row(&sheet, worker, work->kind, work->detail);
  }
  g_autofree char *process = wording_process(pool->process);
  g_string_append_printf(text, "\n%s threadpool: %d", process, pool->running);
  if (pool->process->pool_threads >= 0) g_string_append_printf(text, " of %d", pool->process->pool_threads);
  g_string_append(text, " busy");
  if (pool->queued >= 0) g_string_append_printf(text, ", %s queued", format_count(pool->queued).text);
  sheet_end(&sheet, "   ", g_string_append_c(text, '\n'));
}

void dump_append(GString *text, const struct overview *overview) {
  g_string_append_printf(text, "At %s.\n", format_date(overview->recording, 0).text);
  paragraph_findings(text, overview);
  EACH (struct loop_overview, loop, overview->loops) append_loop(text, overview, loop->status);
  EACH (struct pool_overview, pool, overview->pools) append_pool(text, overview, pool);
  paragraph_vitals(text, overview);
}
