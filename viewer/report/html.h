// The pictures of the HTML report.
#pragma once

#include "viewer/report/overview.h"

void html_append_text(GString *page, const char *untrusted);  // fit for an element or a quoted attribute
void html_append_key(GString *page);
void html_append_timeline(GString *page, const struct overview *overview, const struct loop *loop,
                          bool with_pool);
void html_append_flame_graph(GString *page, struct trace *trace, const GArray *episodes);
