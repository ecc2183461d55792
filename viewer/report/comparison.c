// Two traces side by side: did the fix work?
#include <math.h>

#include "viewer/report/changes.h"
#include "viewer/report/json_values.h"
#include "viewer/report/paragraphs.h"
#include "viewer/report/report.h"
#include "viewer/sheet.h"
#include "viewer/text.h"
#include "viewer/wording.h"

enum { MOST_TIME_CHANGES = 12 };

static const char *const side_names[SIDES] = {"before", "after"};

#define EXTREME(field) offsetof(struct extremes, field)
static const struct row {
  const char *key, *label;
  size_t offset;
  struct figure (*format)(int64_t value);
} rows[] = {
    {"lag_p50_ns", "lag p50", EXTREME(lag_p50_ns), format_duration},
    {"lag_p99_ns", "lag p99", EXTREME(lag_p99_ns), format_duration},
    {"lag_max_ns", "lag max", EXTREME(lag_ns), format_duration},
    {"pool_wait_p99_ns", "pool wait p99", EXTREME(wait_p99_ns), format_duration},
    {"pool_wait_max_ns", "pool wait max", EXTREME(wait_ns), format_duration},
    {"stalls", "stalls", EXTREME(stalls), format_count},
    {"stalled_ns", "time stalled", EXTREME(stalled_ns), format_duration},
};

static int64_t figure_of(const struct overview *overview, const struct row *row) {
  return G_STRUCT_MEMBER(int64_t, &overview->worst, row->offset);
}

static void add_figures(struct sheet *sheet, const char *label, struct figure before, struct figure after,
                        double old, double new) {
  g_autofree char *change = old <= 0 || new < 0 || fabs(new / old - 1) < 0.005 ? NULL
                            : new >= 10 * old ? g_strdup_printf("x%.0f", new / old)
                                              : g_strdup_printf("%+.0f%%", (new / old - 1) * 100);
  sheet_add_row(sheet, label, before.text, after.text, change);
}

static void append_figures(GString *text, const struct overview *before, const struct overview *after) {
  struct sheet sheet = sheet_begin("lrrr");
  sheet_add_row(&sheet, "", "before", "after", "change");
  sheet_add_row(&sheet, "recorded for", format_duration(overview_length_ns(before)).text,
                format_duration(overview_length_ns(after)).text, "");
  add_figures(&sheet, "utilization", format_percent(before->worst.utilization),
              format_percent(after->worst.utilization), before->worst.utilization, after->worst.utilization);
  for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
    int64_t old = figure_of(before, row), new = figure_of(after, row);
    add_figures(&sheet, row->label, row->format(old), row->format(new), (double)old, (double)new);
  }
  sheet_end(&sheet, "  ", g_string_append(text, "\nThe worst loop and pool of each\n"));
}

static void append_findings(GString *text, const struct overview *const sides[SIDES]) {
  g_autoptr(GArray) changes = changes_in_findings(sides);
  g_autoptr(GPtrArray) doubts = g_ptr_array_new_with_free_func(g_free);
  struct sheet sheet = sheet_begin("lrrl");
  if (changes->len > 0) sheet_add_row(&sheet, "", "before", "after", "");
  EACH (struct finding_change, change, changes) {
    sheet_add(&sheet, change->change);
    for (int side = 0; side < SIDES; side++) {
      const struct finding *finding = change->sides[side];
      g_autofree char *extent = !finding ? g_strdup(change->doubt ? "none seen" : "none")
                                         : g_strdup_printf("%s for %s", format_count(finding->count).text,
                                                           format_duration(finding->total_ns).text);
      sheet_add(&sheet, extent);
    }
    int side = change->sides[AFTER] ? AFTER : BEFORE;
    g_autofree char *title = wording_finding(sides[side]->trace, change->sides[side], false);
    sheet_add(&sheet, title);
    const char *consequence = side == AFTER ? "A finding marked new may have been there before"
                                            : "A finding marked unknown may still be there";
    g_autofree char *doubt =
        change->doubt ? g_strdup_printf("%s: the %s trace could have missed it, because %s.", consequence,
                                        side == AFTER ? "first" : "second", change->doubt)
                      : NULL;
    if (doubt && !g_ptr_array_find_with_equal_func(doubts, doubt, g_str_equal, NULL))
      g_ptr_array_add(doubts, g_steal_pointer(&doubt));
  }
  sheet_end(&sheet, "  ", g_string_append(text, changes->len ? "\nFindings\n" : "\nNo findings in either\n"));
  for (guint i = 0; i < doubts->len; i++) paragraph(text, "  ", doubts->pdata[i]);
}

static const char *direction_of(const struct time_change *change) {
  return change->share[AFTER] > change->share[BEFORE] ? "grew" : "shrank";
}

static void append_times(GString *text, const struct overview *const sides[SIDES]) {
  const char *doubt;
  g_autoptr(GArray) changes = changes_in_time(sides, &doubt);
  g_string_append(text, "\nWhere the time went\n");
  paragraph_taking(
      text, "  ",
      doubt ? g_strdup_printf("It cannot be compared, because %s.", doubt)
            : g_strdup(changes->len
                           ? "Shares of the time recorded, estimated from samples."
                           : "No function or request grew or shrank by more than chance would explain."));
  if (!changes || changes->len == 0) return;
  struct sheet sheet = sheet_begin("lrrl");
  sheet_add_row(&sheet, "", "before", "after", "");
  for (guint i = 0; i < MIN(changes->len, MOST_TIME_CHANGES); i++) {
    const struct time_change *change = &g_array_index(changes, struct time_change, i);
    g_autofree char *name =
        change->frame ? wording_frame(change->frame, false) : wording_request(change->request);
    sheet_add_row(&sheet, direction_of(change), format_percent(change->share[BEFORE]).text,
                  format_percent(change->share[AFTER]).text, name);
  }
  sheet_end(&sheet, "  ", text);
}

static void print_text(const struct overview *const sides[SIDES], FILE *stream) {
  g_autoptr(GString) text = g_string_new(NULL);
  struct sheet heading = sheet_begin("llll");
  for (int side = 0; side < SIDES; side++)
    sheet_add_row(&heading, side_names[side], trace_path(sides[side]->trace),
                  format_date(sides[side]->recording, 0).text, sides[side]->recording->target);
  sheet_end(&heading, "", text);
  append_figures(text, sides[BEFORE], sides[AFTER]);
  append_findings(text, sides);
  append_times(text, sides);
  if (sides[BEFORE]->notes->len + sides[AFTER]->notes->len > 0) g_string_append(text, "\nNotes\n");
  for (int side = 0; side < SIDES; side++)
    for (guint i = 0; i < sides[side]->notes->len; i++)
      paragraph_taking(text, "  - ", g_strconcat(side_names[side], ": ", sides[side]->notes->pdata[i], NULL));
  fputs(text->str, stream);
}

static void put_finding(struct json *json, const struct overview *const sides[SIDES],
                        const struct finding_change *change) {
  int latest = change->sides[AFTER] ? AFTER : BEFORE;
  json_open_line(json);
  json_text(json, "change", change->change);
  json_text(json, "doubt", change->doubt);
  json_text(json, "cause", change->sides[latest]->cause);
  json_frame(json, "culprit", trace_frame(sides[latest]->trace, change->sides[latest]->culprit));
  json_text(json, "package", change->sides[latest]->package);
  for (int side = 0; side < SIDES; side++) {
    json_open(json, side_names[side], '{');
    json_whole(json, "count", change->sides[side] ? change->sides[side]->count : 0);
    json_whole(json, "total_ns", change->sides[side] ? change->sides[side]->total_ns : 0);
    json_close(json, '}');
  }
  json_close(json, '}');
}

static void put_times(struct json *json, const struct overview *const sides[SIDES]) {
  const char *doubt;
  g_autoptr(GArray) changes = changes_in_time(sides, &doubt);
  if (!changes) {
    json_raw(json, "profile", "null");
    return;
  }
  json_open(json, "profile", '[');
  EACH (struct time_change, change, changes) {
    json_open_line(json);
    json_text(json, "change", direction_of(change));
    json_frame(json, "function", change->frame);
    json_request(json, "request", change->request);
    for (int side = 0; side < SIDES; side++) json_share(json, side_names[side], change->share[side]);
    json_close(json, '}');
  }
  json_close(json, ']');
}

static void print_json(const struct overview *const sides[SIDES], FILE *stream) {
  struct json json = json_begin(stream);
  json_open(&json, NULL, '{');
  for (int side = 0; side < SIDES; side++) {
    json_open(&json, side_names[side], '{');
    json_text(&json, "trace", trace_path(sides[side]->trace));
    json_whole(&json, "duration_ns", overview_length_ns(sides[side]));
    json_share(&json, "utilization", sides[side]->worst.utilization);
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++)
      json_measure(&json, row->key, figure_of(sides[side], row));
    json_close(&json, '}');
  }
  json_open(&json, "findings", '[');
  g_autoptr(GArray) changes = changes_in_findings(sides);
  EACH (struct finding_change, change, changes) put_finding(&json, sides, change);
  json_close(&json, ']');
  put_times(&json, sides);
  json_close(&json, '}');
  json_end(&json);
}

void report_print_comparison(struct trace *before, struct trace *after, struct range range, bool json,
                             FILE *stream) {
  g_auto(scoped_overview) old = overview_gather(before, ALL_TIME), new = overview_gather(after, range);
  const struct overview *const sides[SIDES] = {&old, &new};
  (json ? print_json : print_text)(sides, stream);
}
