// What a report's figures leave out.
#include "viewer/report/overview.h"
#include "viewer/text.h"
#include "viewer/wording.h"

enum { MOST_PROCESS_NOTES = 10 };

G_GNUC_PRINTF(2, 3) static void note(struct overview *overview, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_ptr_array_add(overview->notes, text_safe(text));
}

// The longest that any one process spent in such stretches.
static int64_t stretched_ns(const struct overview *overview, enum stretch_kind kind) {
  g_autoptr(GHashTable) by_process = g_hash_table_new(NULL, NULL);
  int64_t most_ns = 0;
  EACH (struct stretch, stretch, overview->stretches) {
    if (stretch->kind != kind) continue;
    void *key = GSIZE_TO_POINTER(stretch->process);
    int64_t ns = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(by_process, key)) +
                 MIN(stretch->end_ns, overview->span.to_ns) - MAX(stretch->start_ns, overview->span.from_ns);
    g_hash_table_insert(by_process, key, GSIZE_TO_POINTER(ns));
    most_ns = MAX(most_ns, ns);
  }
  return most_ns;
}

// Where eBPF could not be had at all, the process's own note says why.
static bool watched_for_cost(const struct overview *overview) {
  EACH (struct loop_overview, loop, overview->loops)
    if (loop->watched && loop->status->process->source != SOURCE_EBPF) return false;
  return true;
}

static void note_processes(struct overview *overview) {
  size_t count;
  const struct process *processes = trace_processes(overview->trace, &count);
  g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);
  for (size_t i = 0; i < count && g_hash_table_size(said) < MOST_PROCESS_NOTES; i++) {
    if (!processes[i].note || !g_hash_table_add(said, (void *)processes[i].note)) continue;
    int others = 0;
    for (size_t j = i + 1; j < count; j++) others += processes[j].note == processes[i].note;
    g_autofree char *process = wording_process(&processes[i]);
    if (others)
      note(overview, "%s and %d more: %s", process, others, processes[i].note);
    else
      note(overview, "%s: %s", process, processes[i].note);
  }
}

void overview_gather_notes(struct overview *overview) {
  const struct recording *recording = overview->recording;
  int64_t reach_ns = trace_reach_ns(overview->trace), sampled = stretched_ns(overview, STRETCH_SAMPLED),
          watched = stretched_ns(overview, STRETCH_WATCHED);
  if (trace_damage(overview->trace))
    note(overview, "The trace is damaged (%s), so this is only what could be read.",
         trace_damage(overview->trace));
  if (!recording->complete)
    note(overview, trace_growing(overview->trace) ? "The recording is still going on."
                                                  : "The trace is incomplete: its recording was cut short, "
                                                    "or it was copied without its -wal file.");
  if (recording->lost_events > 0)
    note(overview, "%s events were lost, so counts are too low.", format_count(recording->lost_events).text);
  if (sampled > 0)
    note(overview,
         "For %s, tracing would have cost more than its budget, so phases and work were %s.%s Time "
         "by phase is estimated, and counts of work are partial.",
         format_duration(sampled).text,
         trace_format(overview->trace) == 1 ? "probed only in windows" : "not traced",
         overview->coverage.estimated || overview->coverage.gap[ASPECT_LAG] ? ""
                                                                            : " Lag and stalls are exact.");
  if (watched > 0)
    note(overview,
         "For %s, loops were watched from outside instead of traced%s. Figures marked ~ or \"about\" are "
         "estimates, "
         "good to a few milliseconds, and single pieces of threadpool work were not seen.",
         format_duration(watched).text,
         watched_for_cost(overview) ? ", because eBPF would have cost the machine more than --budget allows"
                                    : "");
  if (overview->coverage.unobserved_ns > 0 && !overview->instant && reach_ns <= overview->span.from_ns)
    note(overview, "A loop was out of sight for %s, so whatever it did then is missing.",
         format_duration(overview->coverage.unobserved_ns).text);
  if (reach_ns > overview->span.from_ns)
    note(overview, "Ticks, work and samples before %s were dropped to bound the trace%s.",
         format_date(recording, reach_ns).text,
         overview->whole ? "; the loops' and pools' totals still count them"
                         : ", and are not in these figures");
  note_processes(overview);
}
