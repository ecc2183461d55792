// A trace as a report for people or programs. The caller checks the stream for errors, and trace_damage.
#pragma once

#include <stdio.h>

#include "trace/reader.h"

// A trace whose processes all have SOURCE_PROC is a dump, and is shown as one instant.
void report_print_text(struct trace *trace, struct range range, FILE *stream);
void report_print_json(struct trace *trace, struct range range, FILE *stream);
void report_print_html(struct trace *trace, struct range range, FILE *stream);
// The range is of `after`.
void report_print_comparison(struct trace *before, struct trace *after, struct range range, bool json,
                             FILE *stream);

// One episode as one safe line of text, or one JSON object, with no newline. Both refresh the trace first.
// NULL if there is no such episode. The caller frees it.
char *report_episode_line(struct trace *trace, int64_t episode);
char *report_episode_json(struct trace *trace, int64_t episode);

// Conditions such as "stall:100ms,pool-wait:1s". Adds each to `conditions`, an array of struct condition.
struct condition {
  const struct gauge *gauge;
  int64_t limit_ns;
};
bool conditions_parse(const char *text, GArray *conditions, GError **error);
// Appends a line to `met` for each that is met. False if the trace cannot tell.
bool conditions_check(struct trace *trace, struct range range, const GArray *conditions, GString *met,
                      GError **error);
