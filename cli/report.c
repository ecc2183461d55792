#include "viewer/report/report.h"

#include "cli/command.h"
#include "cli/reading.h"

static bool compare(const struct reading *reading, const char *path, bool json, GError **error) {
  struct trace *before = trace_open(path, error);
  if (!before) return false;
  report_print_comparison(before, reading->trace, reading->range, json, stdout);
  bool sound = reading_check_sound(before, error);
  trace_close(before);
  return sound;
}

static int judge(const struct reading *reading, const GArray *conditions, GError **error) {
  g_autoptr(GString) met = g_string_new(NULL);
  if (conditions->len > 0 && !conditions_check(reading->trace, reading->range, conditions, met, error))
    g_prefix_error(error, "--fail-on: ");
  g_auto(GStrv) lines = g_strsplit(met->str, "\n", -1);
  for (char **line = lines; *line && **line; line++) fprintf(stderr, "loopscope: --fail-on %s\n", *line);
  return met->len > 0 ? EXIT_FAIL_ON : 0;
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_reading) reading = {0};
  gboolean json = false, html = false;
  g_autofree char *against = NULL;
  g_auto(GStrv) limits = NULL;
  const GOptionEntry options[] = {
      {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
      {"html", 0, 0, G_OPTION_ARG_NONE, &html, "Print one web page, with timelines and flame graphs", NULL},
      {"against", 0, 0, G_OPTION_ARG_FILENAME, &against, "Compare with an earlier trace", "BEFORE"},
      {"fail-on", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &limits,
       "Exit with 3 if stall, lag, lag-p99, pool-wait or pool-wait-p99 reaches a limit", "NAME:LIMIT"},
      READING_OPTIONS(reading),
      {0}};
  if (!command_parse(command, options, &argc, &argv, error)) return ERROR_USAGE;
  if (argc != 2) return fail_usage(error, "report takes one trace; see 'loopscope report --help'");
  if (html && (json || against))
    return fail_usage(error, "--html goes with neither --json nor --against; choose one");
  g_autoptr(GArray) conditions = g_array_new(false, false, sizeof(struct condition));
  for (char **limit = limits; limit && *limit; limit++) {
    if (conditions_parse(*limit, conditions, error)) continue;
    g_prefix_error(error, "--fail-on: ");
    return ERROR_USAGE;
  }
  if (!reading_open(&reading, argv[1], error) || (against && !compare(&reading, against, json, error)))
    return ERROR_FAILED;
  if (!against)
    (html   ? report_print_html
     : json ? report_print_json
            : report_print_text)(reading.trace, reading.range, stdout);
  return reading_finish(&reading, error) ? judge(&reading, conditions, error) : ERROR_FAILED;
}

const struct command report_command = {
    .name = "report",
    .arguments = "[OPTION...] FILE",
    .summary = "Say what stalled a trace's loops, and what to do about it",
    .examples =
        "  loopscope report app.loopscope\n"
        "  loopscope report --from 15:04 --to 15:06 app.loopscope\n"
        "  loopscope report --html app.loopscope > incident.html\n"
        "  loopscope report --against before.loopscope after.loopscope\n"
        "  loopscope report --fail-on stall:100ms app.loopscope\n",
    .run = run,
};
