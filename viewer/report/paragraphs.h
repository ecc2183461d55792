// Laying out the plain text of a report, a dump or a comparison.
#pragma once

#include "viewer/report/overview.h"

// Wraps it, with later lines under its first word. Nothing is added for NULL.
void paragraph(GString *text, const char *lead, const char *untrusted);
void paragraph_taking(GString *text, const char *lead, char *untrusted);
// Indented under a heading: "   Evidence: ...". The label may be NULL.
void paragraph_labelled(GString *text, const char *label, const char *untrusted);
void paragraph_list(GString *text, const char *label, char *const *safe_lines);  // one to a line, not wrapped
void paragraph_stack(GString *text, struct trace *trace, int64_t stack);
void paragraph_findings(GString *text, const struct overview *overview);
void paragraph_vitals(GString *text, const struct overview *overview);
void paragraph_rest(GString *text, guint count, guint limit, const char *noun);  // says what a limit left out
