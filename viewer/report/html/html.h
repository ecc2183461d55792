// The parts of the HTML report, each appended to the page.
#pragma once

#include "viewer/call_tree.h"
#include "viewer/report/overview.h"
#include "viewer/sheet.h"
#include "viewer/text.h"

enum { HTML_MOST_FINDINGS = 50 };  // the page has these, as #finding-1 and so on

void html_text(GString *page, const char *untrusted);  // fit for an element or a quoted attribute
// Nothing is added for NULL.
void html_element(GString *page, const char *opening, const char *untrusted, const char *closing);
void html_element_taking(GString *page, const char *opening, char *untrusted, const char *closing);
void html_table(GString *page, struct sheet sheet);  // frees it

void html_timelines(GString *page, const struct overview *overview);
// `format` words the tree's weights.
void html_flame_graph(GString *page, struct call_tree *tree, struct figure (*format)(int64_t weight));
