#include "viewer/export/export.h"

#include "cli/command.h"
#include "cli/reading.h"

static const struct format {
  const char *name;
  void (*export)(struct trace *trace, struct range range, FILE *stream);
} formats[] = {{"perfetto", export_perfetto}, {"folded", export_folded}};

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_reading) reading = {0};
  g_autofree char *name = NULL;
  const GOptionEntry options[] = {{"format", 'f', 0, G_OPTION_ARG_STRING, &name,
                                   "perfetto (Trace Event JSON) or folded (stacks)", "FORMAT"},
                                  READING_OPTIONS(reading),
                                  {0}};
  if (!command_parse(command, options, &argc, &argv, error)) return ERROR_USAGE;
  const struct format *format = NULL;
  for (size_t i = 0; name && i < G_N_ELEMENTS(formats); i++)
    if (g_ascii_strcasecmp(name, formats[i].name) == 0) format = &formats[i];
  if (!format) return fail_usage(error, "export needs -f perfetto or -f folded");
  if (argc != 2) return fail_usage(error, "export takes one trace; see 'loopscope export --help'");
  if (!reading_open(&reading, argv[1], error)) return ERROR_FAILED;
  format->export(reading.trace, reading.range, stdout);
  return reading_finish(&reading, error) ? 0 : ERROR_FAILED;
}

const struct command export_command = {
    .name = "export",
    .arguments = "-f FORMAT [OPTION...] FILE",
    .summary = "Write a trace for Perfetto or a flame graph tool",
    .examples =
        "  loopscope export -f perfetto --from 15:04:05 --to 15:04:15 app.loopscope > app.json\n"
        "  loopscope export -f folded app.loopscope | flamegraph.pl > stalls.svg\n",
    .run = run,
};
