// The sentences that the text and HTML reports share. All text is safe, and the caller frees it.
#pragma once

#include "viewer/report/overview.h"
#include "viewer/wording.h"

char *report_recording(const struct overview *overview);  // when, how long, and how it ended
char *report_cost(const struct overview *overview);       // or NULL
char *report_health(const struct overview *overview);     // with no finding: what was seen, and ruled out
char *report_pool(const struct pool_overview *pool);
char *report_profile(const struct overview *overview);  // what its shares are of, or why there are none
// Long stretches that are no finding, such as startup; NULL-terminated.
GStrv report_other_episodes(const struct overview *overview);
// A time by the clock, with the day if the recording is long enough to leave it in doubt.
void report_append_moment(GString *text, const struct recording *recording, int64_t ns);

struct report_line {
  const char *label;  // "Evidence", or NULL
  char *text;
};

// All that is said of a finding between its heading and its stack: struct report_line.
GArray *report_finding(const struct overview *overview, const struct finding *finding);
// A folded stack, a row to a line and '>' before the application's; NULL-terminated. *remark may be NULL.
GStrv report_stack(struct trace *trace, int64_t stack, const char **remark);

// Both are NULL-terminated.
GStrv report_vitals(const struct overview *overview);  // a line for each of the largest processes
// What a loop was last seen to hold, up to `limit` lines and one for the rest.
GStrv report_handles(const struct overview *overview, int64_t loop, guint limit);
char *report_handles_title(const struct overview *overview, const struct loop *loop);
