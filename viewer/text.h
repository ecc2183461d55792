// Text for people and from people: safe names, figures, and quantities as they are typed.
#pragma once

#include "trace/error.h"
#include "trace/model.h"

// Valid UTF-8 with nothing that a terminal would act on or that reorders a line: such characters become
// \n, \x1b or \u202e. NULL becomes "". The caller frees it.
char *text_safe(const char *untrusted);
void text_append_safe(GString *text, const char *untrusted);
char *text_finish(GString *untrusted);  // frees it
G_GNUC_PRINTF(1, 2) char *text_printf(const char *format, ...);
bool text_is_harmless(gunichar character);
// The cells that safe text takes in a UTF-8 terminal.
int text_width(const char *safe);

// A short figure, returned by value so that `format_count(n).text` needs no freeing. It lasts until the end
// of the full expression. All are ASCII, and empty for UNMEASURED.
struct figure {
  char text[40];
};

struct figure format_duration(int64_t ns);  // "62ns", "1.50us", "842ms", "12.3s", "4m05s", "2h03m"
struct figure format_count(int64_t count);  // "31,070"
struct figure format_counted(int64_t count, const char *noun);  // "1 stall", "2 stalls"
struct figure format_size(int64_t bytes);                       // "512 B", "1.50 MB"
struct figure format_percent(double share);                     // "37%", "0.4%", "<0.1%"
// With `decimals` digits (0 to 9) of the second.
struct figure format_offset(int64_t ns, int decimals);  // "00:35.2", "1:02:03.4"
struct figure format_clock(const struct recording *recording, int64_t ns,
                           int decimals);                                  // local "15:04:05.6"
struct figure format_date(const struct recording *recording, int64_t ns);  // "2027-01-02 15:04:05 CET"
struct figure format_iso(const struct recording *recording, int64_t ns);   // "2027-01-02T14:04:05.678Z"

// Case and spaces do not matter. Errors are ERROR_USAGE and quote the text; prefix them with the option.
bool parse_duration(const char *text, int64_t *ns, GError **error);   // "1.5s", "500 MS", "1h30m", "0"
bool parse_size(const char *text, int64_t *bytes, GError **error);    // "200M", "1.5 GB"; "64KiB" is binary
bool parse_percent(const char *text, double *share, GError **error);  // "2%" gives 0.02
// An instant, as nanoseconds from the start: "35s", "-10s" (before the end), a local clock time
// "15:04:05.2", or a date and time "2027-01-02 15:04:05", with or without a zone. "01:30" is a clock time or
// minutes and seconds, whichever is in the recording. A clock time must be in the recording.
bool parse_time(const char *text, const struct recording *recording, int64_t *ns, GError **error);
