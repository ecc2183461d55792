// The report as one page with no script and no outside request.
#include <string.h>

#include "viewer/report/html.h"
#include "viewer/report/report.h"
#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { MOST_FINDINGS = 50, MOST_TIMELINES = 8, MOST_LOOPS = 300, MOST_POOLS = 64 };

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2128;--faint:#636c76;--paper:#fff;--card:#f4f6f8;--rule:#d5dae0;"
    "--stall:#d1242f;--own:#f5b05c;--js:#bcd7f5;--native:#d9dde2}"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ed;--faint:#9aa4af;--paper:#12161b;--card:#1c222a;"
    "--rule:#353d47;--stall:#ff6b6b}}"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1100px;"
    "margin:2em auto;padding:0 1em;overflow-wrap:anywhere}"
    "h1{font-size:1.5em;margin:0}h2{font-size:1.2em;margin:1.8em 0 .5em}h3{font-size:1em;margin:1em 0 .3em}"
    "p{margin:.35em 0}b{font-weight:600}.faint{color:var(--faint)}"
    "section{background:var(--card);border-left:4px solid var(--stall);padding:.1em 1em 1em;margin:1em 0}"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}th{color:var(--faint);font-weight:500}"
    "td,th{padding:.2em .7em;border-bottom:1px solid var(--rule)}.l{text-align:left}.r{text-align:right}"
    "svg{width:100%;display:block}svg text{font-size:11px;fill:var(--faint)}"
    ".key span{margin-right:1em;white-space:nowrap}.key "
    "i{display:inline-block;width:.8em;height:.8em;margin-right:.3em}"
    ".flame{position:relative;font:12px/19px ui-monospace,monospace;margin-top:.6em}"
    ".flame div{position:absolute;height:19px;box-sizing:border-box;text-indent:4px;overflow:hidden;"
    "white-space:nowrap;text-overflow:ellipsis;color:#1c2128;background:var(--native);"
    "border-right:1px solid var(--card)}"
    ".flame .js{background:var(--js)}.flame .own{background:var(--own);font-weight:600}"
    ".flame div:hover{filter:brightness(.9)}";

void html_append_text(GString *page, const char *untrusted) {
  g_autofree char *safe = text_safe(untrusted), *escaped = g_markup_escape_text(safe, -1);
  g_string_append(page, escaped);
}

// Nothing is added for NULL.
static void element(GString *page, const char *opening, const char *untrusted, const char *closing) {
  if (!untrusted) return;
  html_append_text(g_string_append(page, opening), untrusted);
  g_string_append(page, closing);
}

static void element_taking(GString *page, const char *opening, char *text, const char *closing) {
  element(page, opening, text, closing);
  g_free(text);
}

static void append_sheet(GString *page, const char *title, struct sheet sheet) {
  size_t columns = MAX(strlen(sheet.alignment), 1);
  element(page, "<h2>", title, "</h2><table>");
  for (size_t i = 0; i < sheet.cells->len; i++) {
    char tag = i < columns ? 'h' : 'd';
    g_string_append_printf(page, "%s<t%c class=%c>", i % columns ? "" : "\n<tr>", tag,
                           sheet.alignment[i % columns]);
    html_append_text(page, sheet.cells->pdata[i]);
  }
  g_string_append(page, "</table>\n");
  g_ptr_array_unref(sheet.cells);
}

static void append_finding(GString *page, const struct overview *overview, const struct finding *finding,
                           guint number) {
  struct episode worst = {0};
  trace_episode(overview->trace, finding->worst, &worst);
  g_string_append_printf(page, "<section id=finding-%u><h3>%u. ", number, number);
  element_taking(page, "", wording_finding(overview->trace, finding, false), "</h3>");
  element_taking(page, "<p>", describe_extent(overview, finding), "</p>");
  element(page, "<p><b>Evidence:</b> ", finding->detail, "</p>");
  element(page, "<p><b>Advice:</b> ", finding->advice, "</p>");
  element_taking(page, "<p><b>When:</b> ", describe_occurrences(overview, finding), "</p>");
  element_taking(page, "<p><b>Longest:</b> ", describe_samples(&worst), "</p>");
  html_append_flame_graph(page, overview->trace, finding->episodes);
  g_string_append(page, "</section>\n");
}

static void append_findings(GString *page, const struct overview *overview) {
  guint count = overview->findings->len;
  g_string_append_printf(page, "<h2>%s finding%s</h2>", count ? format_count(count).text : "No",
                         count == 1 ? "" : "s");
  if (count == 0) element_taking(page, "<p>", describe_health(overview), "</p>");
  for (guint i = 0; i < MIN(count, MOST_FINDINGS); i++)
    append_finding(page, overview, &g_array_index(overview->findings, struct finding, i), i + 1);
  if (count > MOST_FINDINGS) g_string_append_printf(page, "<p>These are the worst %d.</p>", MOST_FINDINGS);
}

static void append_timelines(GString *page, const struct overview *overview) {
  g_autoptr(GArray) loops = worst_loops(overview, MOST_TIMELINES);
  if (loops->len == 0) return;
  g_string_append(page, loops->len < overview->loops->len ? "<h2>Timeline of the loops that lagged most</h2>"
                                                          : "<h2>Timeline</h2>");
  html_append_key(page);
  g_autoptr(GHashTable) pools_drawn = g_hash_table_new(NULL, NULL);
  EACH (struct loop_overview, loop, loops) {
    const struct loop *own = &loop->status->loop;
    element_taking(page, "<h3>", wording_loop(overview->trace, own->process, own->id), "</h3>");
    html_append_timeline(page, overview, own, g_hash_table_add(pools_drawn, GSIZE_TO_POINTER(own->process)));
  }
}

static void append_figures(GString *page, const struct overview *overview) {
  g_autoptr(GArray) loops = worst_loops(overview, MOST_LOOPS);
  if (loops->len > 0)
    append_sheet(page, loops->len < overview->loops->len ? "The loops that lagged most" : "Loops",
                 tabulate_loops(loops));
  if (loops->len > 0) append_sheet(page, "Time by phase", tabulate_phases(loops));
  int pools = 0;
  EACH (struct pool_overview, pool, overview->pools) {
    g_autofree char *title = describe_pool(pool);
    if (pool->kinds->len > 0 && pools++ < MOST_POOLS) append_sheet(page, title, tabulate_work(pool));
  }
  g_auto(GStrv) others = describe_other_episodes(overview);
  if (*others) g_string_append(page, "<h2>Long, but not stalls</h2>");
  for (char **line = others; *line; line++) element(page, "<p>", *line, "</p>");
}

void report_print_html(struct trace *trace, struct range range, FILE *stream) {
  g_auto(scoped_overview) overview = overview_gather(trace, range);
  const char *target = overview.recording->target ? overview.recording->target : trace_path(trace);
  g_autoptr(GString) page = g_string_new(
      "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">");
  element(page, "<title>loopscope: ", target, "</title>");
  g_string_append_printf(page, "<style>%s</style>\n", style);
  element(page, "<h1>", target, "</h1>");
  element_taking(page, "<p>", describe_recording(&overview), "</p>");
  for (guint i = 0; i < overview.notes->len; i++)
    element(page, "<p class=faint>", overview.notes->pdata[i], "</p>");
  append_findings(page, &overview);
  append_timelines(page, &overview);
  append_figures(page, &overview);
  element_taking(page, "<h2>Cost</h2><p>", describe_cost(&overview), "</p>");
  fprintf(stream, "%s</html>\n", page->str);
}
