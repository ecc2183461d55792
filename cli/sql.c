#include "cli/command.h"
#include "cli/reading.h"
#include "viewer/sql/query.h"

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_reading) reading = {0};
  g_autofree char *format = NULL, *piped = NULL;
  gboolean csv = false, json = false;
  const GOptionEntry options[] = {
      {"format", 'f', 0, G_OPTION_ARG_STRING, &format, "table (the default), csv or json", "FORMAT"},
      {"csv", 0, 0, G_OPTION_ARG_NONE, &csv, "The same as -f csv", NULL},
      {"json", 0, 0, G_OPTION_ARG_NONE, &json, "The same as -f json", NULL},
      {0}};
  if (!command_parse(command, options, &argc, &argv, error)) return ERROR_USAGE;
  if (argc != 3)
    return fail_usage(error, "sql takes a trace and one query, in quotes; see 'loopscope sql --help'");
  if (csv + json + (format != NULL) > 1) return fail_usage(error, "give one of --format, --csv and --json");
  size_t size = 0;
  if (g_str_equal(argv[2], "-") && getdelim(&piped, &size, '\0', stdin) < 0)
    return fail_usage(error, "there was no query on standard input");
  const char *chosen = format ? format : csv ? "csv" : json ? "json" : "table";
  bool done = reading_open(&reading, argv[1], error) &&
              sql_print(reading.trace, piped ? piped : argv[2], chosen, stdout, error) &&
              reading_finish(&reading, error);
  return done ? 0 : ERROR_FAILED;
}

const struct command sql_command = {
    .name = "sql",
    .arguments = "[OPTION...] FILE QUERY",
    .summary = "Query a trace with SQL, down to single ticks",
    .examples =
        "  loopscope sql app.loopscope 'SELECT started_at, duration_ns, cause, function FROM stalls'\n"
        "  loopscope sql --csv app.loopscope 'SELECT * FROM ticks WHERE start_ns BETWEEN 2e9 AND 3e9'\n"
        "  loopscope sql app.loopscope 'PRAGMA table_info(work)'\n"
        "  loopscope sql app.loopscope - < query.sql\n\n"
        "Tables: loops, ticks, phases, summaries, stalls, episodes, parts, samples, profile, requests, "
        "frames,\n"
        "stack_frames, work, work_kinds, pool_depths, vitals, handles, processes, stretches, annotations,\n"
        "output and recording.\n",
    .run = run,
};
