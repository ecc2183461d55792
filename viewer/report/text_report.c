// The report as plain text, fit to paste in a ticket.
#include "viewer/report/dump.h"
#include "viewer/report/paragraphs.h"
#include "viewer/report/report.h"
#include "viewer/report/sentences.h"
#include "viewer/report/sheets.h"

enum {
  MOST_LOOPS = 40,
  MOST_POOLS = 10,
  MOST_FUNCTIONS = 6,
  MOST_SHARES = 5,
  MOST_HOLDERS = 6,
  MOST_HANDLES = 12
};

static void append_sheet(GString *text, const char *title, struct sheet sheet) {
  if (sheet.cells->len > 0) g_string_append_printf(text, "\n%s%s", title, *title ? "\n" : "");
  sheet_end(&sheet, "  ", text);
}

static void append_profile(GString *text, const struct overview *overview) {
  paragraph_taking(g_string_append(text, "\nWhere the time went\n"), "  ", report_profile(overview));
  append_sheet(text, "", report_functions_sheet(&overview->profile, MOST_FUNCTIONS));
  append_sheet(text, "", report_requests_sheet(&overview->profile, MOST_SHARES));
  append_sheet(text, "", report_packages_sheet(&overview->profile, MOST_SHARES));
}

static void append_figures(GString *text, const struct overview *overview) {
  g_autoptr(GArray) loops = overview_worst_loops(overview, MOST_LOOPS);
  if (loops->len > 0) append_sheet(text, "Loops", report_loops_sheet(loops));
  if (loops->len > 0) append_sheet(text, "Time by phase", report_phases_sheet(loops));
  paragraph(text, "  ", report_phases_remark(loops));
  paragraph_rest(text, overview->loops->len, MOST_LOOPS, "loops");
  guint pools = 0;
  EACH (struct pool_overview, pool, overview->pools) {
    if (pool->kinds->len == 0 || ++pools > MOST_POOLS) continue;
    g_autofree char *title = report_pool(pool);
    append_sheet(text, title, report_work_sheet(pool));
  }
  paragraph_rest(text, pools, MOST_POOLS, "threadpools");
}

static void append_list(GString *text, const char *title, char *const *lines) {
  if (*lines) g_string_append_printf(text, "\n%s\n", title);
  for (char *const *line = lines; *line; line++) g_string_append_printf(text, "  %s\n", *line);
}

static void append_handles(GString *text, const struct overview *overview) {
  guint holders = 0;
  EACH (struct loop_overview, loop, overview->loops) {
    g_auto(GStrv) lines = report_handles(overview, loop->status->loop.id, MOST_HANDLES);
    if (!*lines || ++holders > MOST_HOLDERS) continue;
    g_autofree char *title = report_handles_title(overview, &loop->status->loop);
    append_list(text, title, lines);
  }
  paragraph_rest(text, holders, MOST_HOLDERS, "loops' handles");
}

static void append_recording(GString *text, const struct overview *overview) {
  paragraph_taking(text, "", report_recording(overview));
  paragraph_findings(text, overview);
  if (overview->findings->len == 0)
    paragraph_taking(g_string_append(text, "\nNo findings\n"), "  ", report_health(overview));
  append_profile(text, overview);
  append_figures(text, overview);
  g_auto(GStrv) others = report_other_episodes(overview);
  append_list(text, "Long, but not stalls", others);
  paragraph_vitals(text, overview);
  append_handles(text, overview);
}

void report_print_text(struct trace *trace, struct range range, FILE *stream) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  g_autoptr(GString) text = g_string_new(NULL);
  paragraph(text, "", overview.recording->target);
  (overview.instant ? dump_append : append_recording)(text, &overview);
  g_autofree char *cost = overview.instant ? NULL : report_cost(&overview);
  if (overview.notes->len > 0 || cost) g_string_append(text, "\nNotes\n");
  for (guint i = 0; i < overview.notes->len; i++) paragraph(text, "  - ", overview.notes->pdata[i]);
  paragraph(text, "  - ", cost);
  fputs(text->str, stream);
}
