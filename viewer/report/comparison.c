// Two traces side by side: did the fix work?
#include <math.h>

#include "viewer/report/json_report.h"
#include "viewer/report/report.h"
#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { BEFORE, AFTER, SIDES };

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

// One finding, in either trace or both.
struct pair {
  const struct finding *sides[SIDES];
};

static int64_t figure_of(const struct overview *overview, const struct row *row) {
  return G_STRUCT_MEMBER(int64_t, &overview->worst, row->offset);
}

static int64_t length_ns(const struct overview *overview) {
  return overview->span.to_ns - overview->span.from_ns;
}

// A fix moves lines, and a release often has a folder of its own, so neither is part of a finding's identity.
static char *identity_of(struct trace *trace, const struct finding *finding) {
  const struct frame *culprit = trace_frame(trace, finding->culprit);
  g_autofree char *file = g_path_get_basename(culprit && culprit->file ? culprit->file : "");
  return g_strjoin("\n", finding->cause, file, culprit ? culprit->function : NULL, NULL);
}

static GArray *pair_findings(const struct overview *sides[SIDES]) {
  GArray *pairs = g_array_new(false, true, sizeof(struct pair));
  g_autoptr(GHashTable) unpaired = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (int side = 0; side < SIDES; side++) {
    EACH (struct finding, finding, sides[side]->findings) {
      g_autofree char *identity = identity_of(sides[side]->trace, finding);
      guint known = GPOINTER_TO_UINT(g_hash_table_lookup(unpaired, identity));
      guint number = side == AFTER && known ? known : g_array_set_size(pairs, pairs->len + 1)->len;
      g_array_index(pairs, struct pair, number - 1).sides[side] = finding;
      if (side == AFTER)
        g_hash_table_remove(unpaired, identity);
      else if (!known)
        g_hash_table_insert(unpaired, g_steal_pointer(&identity), GUINT_TO_POINTER(number));
    }
  }
  return pairs;
}

static const char *verdict(const struct pair *pair) {
  return !pair->sides[AFTER] ? "gone" : !pair->sides[BEFORE] ? "new" : "remains";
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
  sheet_add_row(&sheet, "recorded for", format_duration(length_ns(before)).text,
                format_duration(length_ns(after)).text, "");
  add_figures(&sheet, "utilization", format_percent(before->worst.utilization),
              format_percent(after->worst.utilization), before->worst.utilization, after->worst.utilization);
  for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
    int64_t old = figure_of(before, row), new = figure_of(after, row);
    add_figures(&sheet, row->label, row->format(old), row->format(new), (double)old, (double)new);
  }
  sheet_end(&sheet, "  ", g_string_append(text, "\nThe worst loop and pool of each\n"));
}

static void append_findings(GString *text, const struct overview *sides[SIDES], const GArray *pairs) {
  struct sheet sheet = sheet_begin("lrrl");
  if (pairs->len > 0) sheet_add_row(&sheet, "", "before", "after", "");
  EACH (struct pair, pair, pairs) {
    sheet_add(&sheet, verdict(pair));
    for (int side = 0; side < SIDES; side++) {
      const struct finding *finding = pair->sides[side];
      g_autofree char *extent = !finding ? g_strdup("none")
                                         : g_strdup_printf("%s for %s", format_count(finding->count).text,
                                                           format_duration(finding->total_ns).text);
      sheet_add(&sheet, extent);
    }
    int side = pair->sides[AFTER] ? AFTER : BEFORE;
    g_autofree char *title = wording_finding(sides[side]->trace, pair->sides[side], false);
    sheet_add(&sheet, title);
  }
  sheet_end(&sheet, "  ", g_string_append(text, pairs->len ? "\nFindings\n" : "\nNo findings in either\n"));
}

static const char *const side_names[SIDES] = {"before", "after"};

static void print_text(const struct overview *sides[SIDES], const GArray *pairs, FILE *stream) {
  g_autoptr(GString) text = g_string_new(NULL);
  struct sheet heading = sheet_begin("llll");
  for (int side = 0; side < SIDES; side++)
    sheet_add_row(&heading, side_names[side], trace_path(sides[side]->trace),
                  format_date(sides[side]->recording, 0).text, sides[side]->recording->target);
  sheet_end(&heading, "", text);
  append_figures(text, sides[BEFORE], sides[AFTER]);
  append_findings(text, sides, pairs);
  if (sides[BEFORE]->notes->len + sides[AFTER]->notes->len > 0) g_string_append(text, "\nNotes\n");
  for (int side = 0; side < SIDES; side++)
    for (guint i = 0; i < sides[side]->notes->len; i++)
      g_string_append_printf(text, "  - %s: %s\n", side_names[side], (char *)sides[side]->notes->pdata[i]);
  fputs(text->str, stream);
}

static void put_pair(struct json *json, const struct overview *sides[SIDES], const struct pair *pair) {
  int latest = pair->sides[AFTER] ? AFTER : BEFORE;
  json_open_line(json);
  json_text(json, "change", verdict(pair));
  json_text(json, "cause", pair->sides[latest]->cause);
  json_frame(json, "culprit", trace_frame(sides[latest]->trace, pair->sides[latest]->culprit));
  for (int side = 0; side < SIDES; side++) {
    json_open(json, side_names[side], '{');
    json_whole(json, "count", pair->sides[side] ? pair->sides[side]->count : 0);
    json_whole(json, "total_ns", pair->sides[side] ? pair->sides[side]->total_ns : 0);
    json_close(json, '}');
  }
  json_close(json, '}');
}

static void print_json(const struct overview *sides[SIDES], const GArray *pairs, FILE *stream) {
  struct json json = json_begin(stream);
  json_open(&json, NULL, '{');
  for (int side = 0; side < SIDES; side++) {
    json_open(&json, side_names[side], '{');
    json_text(&json, "trace", trace_path(sides[side]->trace));
    json_whole(&json, "duration_ns", length_ns(sides[side]));
    json_share(&json, "utilization", sides[side]->worst.utilization);
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++)
      json_measure(&json, row->key, figure_of(sides[side], row));
    json_close(&json, '}');
  }
  json_open(&json, "findings", '[');
  EACH (struct pair, pair, pairs) put_pair(&json, sides, pair);
  json_close(&json, ']');
  json_close(&json, '}');
  json_end(&json);
}

void report_print_comparison(struct trace *before, struct trace *after, struct range range, bool json,
                             FILE *stream) {
  g_auto(scoped_overview) old = overview_gather(before, ALL_TIME), new = overview_gather(after, range);
  const struct overview *sides[SIDES] = {&old, &new};
  g_autoptr(GArray) pairs = pair_findings(sides);
  (json ? print_json : print_text)(sides, pairs, stream);
}
