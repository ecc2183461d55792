#include "viewer/report/paragraphs.h"

#include <string.h>

#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { LINE_WIDTH = 100, LABEL_WIDTH = 10, MOST_FINDINGS = 20 };

void paragraph(GString *text, const char *lead, const char *untrusted) {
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

void paragraph_taking(GString *text, const char *lead, char *untrusted) {
  paragraph(text, lead, untrusted);
  g_free(untrusted);
}

static char *lead_for(const char *label) {
  g_autofree char *colon = g_strconcat(label, *label ? ":" : "", NULL);
  return g_strdup_printf("   %-*s", LABEL_WIDTH, colon);
}

void paragraph_labelled(GString *text, const char *label, const char *untrusted) {
  g_autofree char *lead = label ? lead_for(label) : NULL;
  paragraph(text, lead ? lead : "   ", untrusted);
}

void paragraph_list(GString *text, const char *label, char *const *safe_lines) {
  for (char *const *line = safe_lines; *line; line++) {
    g_autofree char *lead = lead_for(line == safe_lines ? label : "");
    g_string_append_printf(text, "%s%s\n", lead, *line);
  }
}

void paragraph_stack(GString *text, struct trace *trace, int64_t stack) {
  const char *remark;
  g_auto(GStrv) lines = report_stack(trace, stack, &remark);
  paragraph_list(text, "Stack", lines);
  paragraph_labelled(text, "", remark);
}

static void append_finding(GString *text, const struct overview *overview, guint index) {
  const struct finding *finding = &g_array_index(overview->findings, struct finding, index);
  g_autofree char *title = wording_finding(overview->trace, finding, false);
  g_string_append_printf(text, "\n%u. %s\n", index + 1, title);
  g_autoptr(GArray) lines = report_finding(overview, finding);
  EACH (struct report_line, line, lines) paragraph_labelled(text, line->label, line->text);
  if (!overview->instant)
    paragraph_stack(text, overview->trace, overview_episode(overview, finding->worst)->stack);
}

void paragraph_findings(GString *text, const struct overview *overview) {
  guint count = overview->findings->len;
  if (count > 0) g_string_append_printf(text, "\n%s\n", format_counted(count, "finding").text);
  for (guint i = 0; i < MIN(count, MOST_FINDINGS); i++) append_finding(text, overview, i);
  paragraph_rest(text, count, MOST_FINDINGS, "findings");
}

void paragraph_rest(GString *text, guint count, guint limit, const char *noun) {
  if (count > limit)
    g_string_append_printf(text, "\n%s more %s are in 'report --json'.\n", format_count(count - limit).text,
                           noun);
}

void paragraph_vitals(GString *text, const struct overview *overview) {
  g_auto(GStrv) lines = report_vitals(overview);
  if (*lines) g_string_append(text, "\nVitals\n");
  for (char **line = lines; *line; line++) paragraph(text, "  - ", *line);
}
