// The report as one page that makes no request, and reads well without its script.
#include <string.h>

#include "viewer/report/html/html.h"
#include "viewer/report/report.h"
#include "viewer/report/sentences.h"
#include "viewer/report/sheets.h"

enum { MOST_LOOPS = 300, MOST_POOLS = 64, MOST_SHARES = 12, MOST_HANDLES = 40, MOST_STACKS_DRAWN = 20000 };

#define EMBED(symbol, name)                                                       \
  __asm__(".pushsection .rodata\n" #symbol ": .incbin \"viewer/report/html/" name \
          "\"\n.byte 0\n.popsection");                                            \
  extern const char symbol[] __attribute__((visibility("hidden")))  // NOLINT(bugprone-macro-parentheses)

EMBED(html_style, "page.css");
EMBED(html_script, "page.js");

static void append_list(GString *page, char *const *lines) {
  g_string_append(page, "<ul>");
  for (char *const *line = lines; *line; line++) html_element(page, "<li>", *line, "\n");
  g_string_append(page, "</ul>");
}

static struct figure format_samples(int64_t count) {
  return format_counted(count, "sample");
}

static void append_samples(GString *page, struct trace *trace, const GArray *episodes) {
  g_autoptr(GArray) groups = trace_samples(trace, (const int64_t *)episodes->data, episodes->len);
  struct call_tree tree = call_tree_new();
  guint drawn = 0;
  EACH (struct sample_group, group, groups)
    call_tree_add_stack(&tree, trace, drawn++ < MOST_STACKS_DRAWN ? group->stack : 0, FOLD_RUNTIME,
                        group->count);
  html_flame_graph(page, &tree, format_samples);
  call_tree_clear(&tree);
}

static void append_stack(GString *page, struct trace *trace, int64_t stack) {
  const char *remark;
  g_auto(GStrv) lines = report_stack(trace, stack, &remark);
  for (char **line = lines; *line; line++)
    html_element(page, line == lines ? "<p><b>Stack:</b></p><pre>" : "\n", *line, line[1] ? "" : "</pre>");
  html_element(page, "<p class=faint>", remark, "</p>");
}

static void append_finding(GString *page, const struct overview *overview, guint index) {
  const struct finding *finding = &g_array_index(overview->findings, struct finding, index);
  g_string_append_printf(page, "<section id=finding-%u class=%s><h3>%u. ", index + 1,
                         wording_kind(finding->kind), index + 1);
  html_element_taking(page, "", wording_finding(overview->trace, finding, false), "</h3>");
  g_autoptr(GArray) lines = report_finding(overview, finding);
  EACH (struct report_line, line, lines) {
    html_element(g_string_append(page, "\n<p>"), "<b>", line->label, ":</b> ");
    html_element(page, "", line->text, "</p>");
  }
  append_stack(page, overview->trace, overview_episode(overview, finding->worst)->stack);
  append_samples(page, overview->trace, finding->episodes);
  g_string_append(page, "</section>\n");
}

static void append_findings(GString *page, const struct overview *overview) {
  guint count = overview->findings->len;
  html_element(page, "<h2 id=findings>", count ? format_counted(count, "finding").text : "No findings",
               "</h2>");
  if (count == 0) html_element_taking(page, "<p>", report_health(overview), "</p>");
  for (guint i = 0; i < MIN(count, HTML_MOST_FINDINGS); i++) append_finding(page, overview, i);
  if (count > HTML_MOST_FINDINGS)
    g_string_append_printf(page, "<p>These are the worst %d.</p>", HTML_MOST_FINDINGS);
}

static void append_profile(GString *page, const struct overview *overview) {
  html_element_taking(page, "<h2 id=profile>Where the time went</h2><p>", report_profile(overview), "</p>");
  html_table(page, report_functions_sheet(&overview->profile, MOST_SHARES));
  html_table(page, report_requests_sheet(&overview->profile, MOST_SHARES));
  html_table(page, report_packages_sheet(&overview->profile, MOST_SHARES));
  struct call_tree tree = call_tree_new();
  EACH (struct profile_entry, entry, overview->samples)
    call_tree_add_stack(&tree, overview->trace, entry->stack, FOLD_RUNTIME, entry->weight_ns);
  html_flame_graph(page, &tree, format_duration);
  call_tree_clear(&tree);
}

static void append_figures(GString *page, const struct overview *overview) {
  g_autoptr(GArray) loops = overview_worst_loops(overview, MOST_LOOPS);
  if (loops->len > 0) {
    html_element(page, "<h2 id=loops>",
                 loops->len < overview->loops->len ? "The loops that lagged most" : "Loops", "</h2>");
    html_table(page, report_loops_sheet(loops));
    html_table(g_string_append(page, "<h2>Time by phase</h2>"), report_phases_sheet(loops));
    html_element(page, "<p class=faint>", report_phases_remark(loops), "</p>");
  }
  int pools = 0;
  EACH (struct pool_overview, pool, overview->pools) {
    if (pool->kinds->len == 0 || pools++ >= MOST_POOLS) continue;
    html_element_taking(page, "<h2>", report_pool(pool), "</h2>");
    html_table(page, report_work_sheet(pool));
  }
  g_auto(GStrv) others = report_other_episodes(overview);
  if (*others) append_list(g_string_append(page, "<h2>Long, but not stalls</h2>"), others);
}

static void append_holdings(GString *page, const struct overview *overview) {
  g_auto(GStrv) vitals = report_vitals(overview);
  if (*vitals) append_list(g_string_append(page, "<h2>Vitals</h2>"), vitals);
  g_autoptr(GArray) loops = overview_worst_loops(overview, MOST_LOOPS);
  EACH (struct loop_overview, loop, loops) {
    g_auto(GStrv) lines = report_handles(overview, loop->status->loop.id, MOST_HANDLES);
    if (!*lines) continue;
    html_element_taking(page, "<h3>", report_handles_title(overview, &loop->status->loop), "</h3>");
    append_list(page, lines);
  }
}

// The policy names the one script by its hash, so nothing that came from a trace could run.
static void append_head(GString *page, const char *title) {
  guint8 digest[32];
  gsize size = sizeof digest;
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  g_checksum_update(checksum, (const guchar *)html_script, -1);
  g_checksum_get_digest(checksum, digest, &size);
  g_autofree char *hash = g_base64_encode(digest, size);
  g_string_append_printf(page,
                         "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
                         "<meta name=viewport content='width=device-width'>"
                         "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                         "style-src 'unsafe-inline'; script-src 'sha256-%s'\">",
                         hash);
  html_element(page, "<title>loopscope: ", title, "</title>");
  g_string_append_printf(page, "<style>%s</style>\n", html_style);
}

void report_print_html(struct trace *trace, struct range range, FILE *stream) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  const char *target = overview.recording->target ? overview.recording->target : trace_path(trace);
  g_autoptr(GString) page = g_string_new(NULL);
  append_head(page, target);
  html_element(page, "<h1>", target, "</h1>");
  html_element_taking(page, "<p>", report_recording(&overview), "</p>");
  for (guint i = 0; i < overview.notes->len; i++)
    html_element(page, "<p class=faint>", overview.notes->pdata[i], "</p>");
  g_string_append(page, "<nav><a href=#findings>Findings</a> <a href=#profile>Where the time went</a>");
  if (overview.loops->len > 0)
    g_string_append(page, " <a href=#timeline>Timeline</a> <a href=#loops>Loops</a>");
  g_string_append(page, "</nav>");
  append_findings(page, &overview);
  append_profile(page, &overview);
  html_timelines(page, &overview);
  append_figures(page, &overview);
  append_holdings(page, &overview);
  html_element_taking(page, "<h2>Cost</h2><p>", report_cost(&overview), "</p>");
  fprintf(stream, "%s<script>%s</script></html>\n", page->str, html_script);
}
