#include "cli/command.h"
#include "viewer/screen/screen.h"

static int run(const struct command *command, int argc, char **argv, GError **error) {
  if (!command_parse(command, (GOptionEntry[]){{0}}, &argc, &argv, error)) return ERROR_USAGE;
  if (argc != 2) return fail_usage(error, "view takes one trace; try 'loopscope view FILE'");
  return screen_run(&(struct screen_options){.trace_path = argv[1]}, error) ? 0 : ERROR_FAILED;
}

const struct command view_command = {
    .name = "view",
    .arguments = "FILE",
    .summary = "Show the timeline of a trace, finished or still growing",
    .examples = "  loopscope view server.trace\n\nIn the viewer, ? lists the keys.\n",
    .run = run,
};
