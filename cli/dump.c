#include <stdio.h>

#include "cli/reading.h"
#include "cli/recording.h"
#include "cli/scratch.h"
#include "viewer/report/report.h"

static bool print_instant(struct recorder_options *options, const char *folder, bool json, GError **error) {
  g_autofree char *path = g_build_filename(folder, "dump.loopscope", NULL);
  options->trace.path = path;
  struct recorder_result result;
  if (!recorder_run(options, &result, error)) return false;
  if (!result.loops)
    return fail(error,
                "found no loop in pid %d: its threads could not be read, which needs CAP_SYS_PTRACE, or none "
                "runs one yet; try sudo, or again in a moment",
                options->pids[0]);
  g_auto(scoped_reading) reading = {0};
  if (!reading_open(&reading, path, error)) return false;
  (json ? report_print_json : report_print_text)(reading.trace, reading.range, stdout);
  return reading_finish(&reading, error);
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_recording) request = {.options.instant = true};
  gboolean json = FALSE;
  const GOptionEntry entries[] = {
      {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, in the shape of a report", NULL}, {0}};
  if (!recording_parse(&request, command, entries, argc, argv, error)) return 0;
  if (!recording_has_target(&request))
    return fail_usage(error, "there is nothing to dump; give -p PID ('loopscope ps' lists them)");
  g_autofree char *folder = scratch_folder_new(error);
  if (folder) print_instant(&request.options, folder, json, error);
  scratch_folder_remove(folder);
  return 0;
}

const struct command dump_command = {
    .name = "dump",
    .arguments = "[OPTION...] -p PID",
    .summary = "Print what each loop is doing this instant, with its stack",
    .examples =
        "  sudo loopscope dump -p 4121\n"
        "  loopscope dump --json -p 4121 | jq .stalls\n",
    .run = run,
};
