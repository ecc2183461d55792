#include "viewer/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

bool text_is_harmless(gunichar character) {
  enum { ZERO_WIDTH_NON_JOINER = 0x200c, ZERO_WIDTH_JOINER = 0x200d };  // part of ordinary spelling
  switch (g_unichar_type(character)) {
  case G_UNICODE_CONTROL:
  case G_UNICODE_LINE_SEPARATOR:
  case G_UNICODE_PARAGRAPH_SEPARATOR:
    return false;
  case G_UNICODE_FORMAT:
    return character == ZERO_WIDTH_NON_JOINER || character == ZERO_WIDTH_JOINER;
  default:
    return true;
  }
}

void text_append_safe(GString *text, const char *untrusted) {
  for (const char *at = untrusted; at && *at;) {
    if (g_ascii_isprint(*at)) {
      g_string_append_c(text, *at++);
      continue;
    }
    gunichar character = g_utf8_get_char_validated(at, -1);
    if (character < 0x80 || !g_unichar_validate(character)) {
      if (*at == '\n' || *at == '\t')
        g_string_append(text, *at == '\n' ? "\\n" : "\\t");
      else
        g_string_append_printf(text, "\\x%02x", (unsigned char)*at);
      at++;
      continue;
    }
    if (text_is_harmless(character))
      g_string_append_unichar(text, character);
    else
      g_string_append_printf(text, "\\u%04x", character);
    at = g_utf8_next_char(at);
  }
}

char *text_safe(const char *untrusted) {
  GString *text = g_string_new(NULL);
  text_append_safe(text, untrusted);
  return g_string_free(text, false);
}

char *text_finish(GString *untrusted) {
  g_autofree char *text = g_string_free(untrusted, false);
  return text_safe(text);
}

char *text_printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  return text_safe(text);
}

int text_width(const char *safe) {
  int width = 0;
  for (const char *at = safe; *at; at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);
    width += character < 0x80                   ? 1
             : g_unichar_iszerowidth(character) ? 0
             : g_unichar_iswide(character)      ? 2
                                                : 1;
  }
  return width;
}

G_GNUC_PRINTF(1, 2) static struct figure figure_of(const char *format, ...) {
  struct figure figure;
  va_list arguments;
  va_start(arguments, format);
  g_vsnprintf(figure.text, sizeof figure.text, format, arguments);
  va_end(arguments);
  return figure;
}

// Three significant digits, in the first of `units` that is large enough. Each is 1000 times the one before.
static struct figure format_scaled(int64_t amount, const char *const *units) {
  if (amount < 1000) return figure_of("%" PRId64 "%s", amount, *units);
  double value = (double)amount;
  for (; value >= 999.5 && units[1]; units++) value /= 1000;
  return figure_of("%.*f%s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, *units);
}

struct figure format_duration(int64_t ns) {
  if (ns < 0) return (struct figure){""};
  if (ns == 0) return (struct figure){"0"};
  if (ns < NS_PER_MINUTE) return format_scaled(ns, (const char *[]){"ns", "us", "ms", "s", NULL});
  int64_t seconds = ns / NS_PER_S;
  if (ns < NS_PER_HOUR) return figure_of("%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
  return figure_of("%" PRId64 "h%02" PRId64 "m", seconds / 3600, seconds / 60 % 60);
}

struct figure format_count(int64_t count) {
  if (count < 0) return (struct figure){""};
  if (count < 1000) return figure_of("%" PRId64, count);
  return figure_of("%s,%03" PRId64, format_count(count / 1000).text, count % 1000);
}

struct figure format_counted(int64_t count, const char *noun) {
  return figure_of("%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
}

struct figure format_size(int64_t bytes) {
  if (bytes < 0) return (struct figure){""};
  return format_scaled(bytes, (const char *[]){" B", " kB", " MB", " GB", " TB", NULL});
}

struct figure format_percent(double share) {
  if (!(share >= 0)) return (struct figure){""};
  if (share > 0 && share < 0.0005) return (struct figure){"<0.1%"};
  return figure_of("%.*f%%", share > 0 && share < 0.0095 ? 1 : 0, share * 100);
}

static struct figure format_fraction(int64_t ns, int decimals) {
  struct figure figure = figure_of(".%09" PRId64, ns % NS_PER_S);
  figure.text[decimals > 0 ? MIN(decimals, 9) + 1 : 0] = '\0';
  return figure;
}

struct figure format_offset(int64_t ns, int decimals) {
  if (ns < 0) return (struct figure){""};
  int64_t seconds = ns / NS_PER_S;
  struct figure hours = seconds >= 3600 ? figure_of("%" PRId64 ":", seconds / 3600) : (struct figure){""};
  return figure_of("%s%02" PRId64 ":%02" PRId64 "%s", hours.text, seconds / 60 % 60, seconds % 60,
                   format_fraction(ns, decimals).text);
}

static int64_t realtime_ns(const struct recording *recording, int64_t ns) {
  int64_t sum;
  return __builtin_add_overflow(recording->started_realtime_ns, ns, &sum) || sum < 0 ? 0 : sum;
}

static struct tm calendar(const struct recording *recording, int64_t ns, bool local) {
  time_t seconds = realtime_ns(recording, ns) / NS_PER_S;
  struct tm parts = {0};
  (local ? localtime_r : gmtime_r)(&seconds, &parts);
  return parts;
}

struct figure format_clock(const struct recording *recording, int64_t ns, int decimals) {
  struct tm parts = calendar(recording, ns, true);
  return figure_of("%02d:%02d:%02d%s", parts.tm_hour, parts.tm_min, parts.tm_sec,
                   format_fraction(realtime_ns(recording, ns), decimals).text);
}

struct figure format_date(const struct recording *recording, int64_t ns) {
  struct tm parts = calendar(recording, ns, true);
  struct figure figure = {""};
  strftime(figure.text, sizeof figure.text, "%F %T %Z", &parts);
  return figure;
}

struct figure format_iso(const struct recording *recording, int64_t ns) {
  struct tm parts = calendar(recording, ns, false);
  struct figure seconds = {""};
  strftime(seconds.text, sizeof seconds.text, "%FT%T", &parts);
  return figure_of("%s%sZ", seconds.text, format_fraction(realtime_ns(recording, ns), 3).text);
}

struct unit {
  const char *names;  // each between spaces
  double factor;
};

struct quantity {
  const char *noun, *examples;
  bool several_terms;
  struct unit units[12];
};

static const struct quantity durations = {"duration",
                                          "50ms, 1.5s, 15m or 2h",
                                          true,
                                          {{" ns nsec nanosecond nanoseconds ", 1},
                                           {" us µs μs usec microsecond microseconds ", 1e3},
                                           {" ms msec msecs millisecond milliseconds ", 1e6},
                                           {" s sec secs second seconds ", 1e9},
                                           {" m min mins minute minutes ", 60e9},
                                           {" h hr hrs hour hours ", 3600e9},
                                           {" d day days ", 86400e9}}};
static const struct quantity sizes = {"size",
                                      "500K, 200M or 1.5G",
                                      false,
                                      {{" b byte bytes ", 1},
                                       {" k kb ", 1e3},
                                       {" m mb ", 1e6},
                                       {" g gb ", 1e9},
                                       {" t tb ", 1e12},
                                       {" ki kib ", 0x1p10},
                                       {" mi mib ", 0x1p20},
                                       {" gi gib ", 0x1p30},
                                       {" ti tib ", 0x1p40}}};
static const struct quantity shares = {"percentage", "2% or 0.5%", false, {{" % percent ", 0.01}}};

static double unit_factor(const struct quantity *quantity, const char *name, size_t length) {
  g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);
  for (const struct unit *unit = quantity->units; unit->names; unit++)
    if (strstr(unit->names, word)) return unit->factor;
  return 0;
}

static bool parse_quantity(const char *text, const struct quantity *quantity, double *total, GError **error) {
  g_autofree char *shown = text_safe(text);
  g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
  const char *at = lower;
  *total = 0;
  do {
    g_autofree char *digits = g_strndup(at, strspn(at, "0123456789."));
    char *end;
    double value = g_ascii_strtod(digits, &end);
    bool first = at == lower, numeric = *digits && !*end;
    at += strlen(digits);
    at += strspn(at, " \t");
    if (numeric && first && !*at && value == 0) return true;
    if (numeric && !*at)
      return fail_usage(error, "'%s' needs a unit; write it like %s", shown, quantity->examples);
    size_t length = strcspn(at, "0123456789. \t");
    double factor = unit_factor(quantity, at, length);
    if (!numeric || factor == 0 || (!first && !quantity->several_terms))
      return fail_usage(error, "'%s' is not a %s; write it like %s", shown, quantity->noun,
                        quantity->examples);
    *total += value * factor;
    at += length + strspn(at + length, " \t");
  } while (*at);
  return *total < 0x1p60 || fail_usage(error, "'%s' is too large a %s", shown, quantity->noun);
}

static bool parse_whole(const char *text, const struct quantity *quantity, int64_t *whole, GError **error) {
  double value;
  if (!parse_quantity(text, quantity, &value, error)) return false;
  *whole = llround(value);
  return true;
}

bool parse_duration(const char *text, int64_t *ns, GError **error) {
  return parse_whole(text, &durations, ns, error);
}

bool parse_size(const char *text, int64_t *bytes, GError **error) {
  return parse_whole(text, &sizes, bytes, error);
}

bool parse_percent(const char *text, double *share, GError **error) {
  return parse_quantity(text, &shares, share, error);
}

// An ISO 8601 date and time, local unless it names a zone, as an offset into the recording.
static bool parse_stamp(const char *text, const struct recording *recording, int64_t *ns) {
  g_autoptr(GTimeZone) zone = g_time_zone_new_local();
  g_autoptr(GDateTime) stamp = g_date_time_new_from_iso8601(text, zone);
  if (!stamp || g_date_time_get_year(stamp) < 1970 || g_date_time_get_year(stamp) > 2200) return false;
  *ns = g_date_time_to_unix(stamp) * NS_PER_S + g_date_time_get_microsecond(stamp) * NS_PER_US -
        recording->started_realtime_ns;
  return true;
}

// Adds each instant of the recording that a time such as "15:04" or "3:04:05.6" could mean.
static void add_readings(GArray *readings, const char *text, const struct recording *recording) {
  enum { MOST_DAYS = 400 };
  bool has_seconds = strchr(text, ':') != strrchr(text, ':');
  int64_t slack_ns = has_seconds ? NS_PER_S : NS_PER_MINUTE, last_ns = INT64_MIN, ns;
  for (int64_t day = 0; day <= MIN(recording->duration_ns / NS_PER_DAY + 1, MOST_DAYS); day++) {
    g_autofree char *stamp = g_strdup_printf("%.10sT%s%s%s", format_date(recording, day * NS_PER_DAY).text,
                                             text[1] == ':' ? "0" : "", text, has_seconds ? "" : ":00");
    if (!parse_stamp(stamp, recording, &ns) || ns <= -slack_ns || ns > recording->duration_ns) continue;
    if (ns != last_ns) g_array_append_val(readings, ns);
    last_ns = ns;
  }
  if (has_seconds && readings->len > 0) return;
  g_auto(GStrv) parts = g_strsplit(text, ":", 3);
  g_autofree char *offset = has_seconds ? g_strdup_printf("%sh%sm%ss", parts[0], parts[1], parts[2])
                                        : g_strdup_printf("%sm%ss", parts[0], parts[1]);
  if (parse_duration(offset, &ns, NULL) && ns <= recording->duration_ns) g_array_append_val(readings, ns);
}

static bool parse_clock(const char *text, const struct recording *recording, int64_t *ns, GError **error) {
  g_autofree char *shown = text_safe(text);
  g_autofree char *stamp = g_strconcat(text, strchr(text, ':') == strrchr(text, ':') ? ":00" : "", NULL);
  g_autoptr(GArray) readings = g_array_new(false, false, sizeof(int64_t));
  if (!parse_stamp(stamp, recording, ns))
    add_readings(readings, text, recording);
  else if (*ns > -NS_PER_MINUTE && *ns <= recording->duration_ns)
    g_array_append_val(readings, *ns);
  if (readings->len == 0)
    return fail_usage(error, "'%s' is no time in the recording, which runs from %s to %s", shown,
                      format_date(recording, 0).text, format_date(recording, recording->duration_ns).text);
  if (readings->len > 1)
    return fail_usage(error, "'%s' could mean several times; add the date, or give an offset such as 90s",
                      shown);
  *ns = MAX(g_array_index(readings, int64_t, 0), 0);
  return true;
}

bool parse_time(const char *text, const struct recording *recording, int64_t *ns, GError **error) {
  g_autofree char *trimmed = g_strstrip(g_ascii_strup(text, -1));
  if (strchr(trimmed, ':')) return parse_clock(trimmed, recording, ns, error);
  text += strspn(text, " \t");
  if (!parse_duration(text + (*text == '-' || *text == '+'), ns, error)) return false;
  if (*text == '-') *ns = MAX(recording->duration_ns - *ns, 0);
  return true;
}
