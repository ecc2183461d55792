// Text and tables as HTML.
#include <string.h>

#include "viewer/report/html/html.h"

enum { MOST_COLUMNS_ON_A_PHONE = 4 };

void html_text(GString *page, const char *untrusted) {
  g_autofree char *safe = text_safe(untrusted), *escaped = g_markup_escape_text(safe, -1);
  g_string_append(page, escaped);
}

void html_element(GString *page, const char *opening, const char *untrusted, const char *closing) {
  if (!untrusted) return;
  html_text(g_string_append(page, opening), untrusted);
  g_string_append(page, closing);
}

void html_element_taking(GString *page, const char *opening, char *untrusted, const char *closing) {
  html_element(page, opening, untrusted, closing);
  g_free(untrusted);
}

// On a card a heading stands alone, so the "max" that follows "lag p50" becomes "lag max".
static char *whole_heading(const struct sheet *sheet, size_t column) {
  const char *own = sheet->cells->pdata[column];
  for (size_t i = column; i-- > 0 && (g_str_equal(own, "p99") || g_str_equal(own, "max"));) {
    const char *first = sheet->cells->pdata[i];
    if (g_str_has_suffix(first, "p50"))
      return g_strdup_printf("%.*s%s", (int)(strlen(first) - strlen("p50")), first, own);
  }
  return g_strdup(own);
}

void html_table(GString *page, struct sheet sheet) {
  size_t columns = MAX(strlen(sheet.alignment), 1);
  bool wide = columns > MOST_COLUMNS_ON_A_PHONE;
  if (sheet.cells->len > 0) g_string_append(page, wide ? "<table class=wide>" : "<table>");
  for (size_t i = 0; i < sheet.cells->len; i++) {
    size_t column = i % columns;
    g_string_append_printf(page, "%s<t%c class=%c", column ? "" : "\n<tr>", i < columns ? 'h' : 'd',
                           sheet.alignment[column]);
    if (wide && i >= columns)
      html_element_taking(page, " data-heading='", whole_heading(&sheet, column), "'");
    html_element(page, ">", sheet.cells->pdata[i], "");
  }
  if (sheet.cells->len > 0) g_string_append(page, "</table>\n");
  g_ptr_array_unref(sheet.cells);
}
