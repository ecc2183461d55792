#include "classroom/show/show.h"
#include "cli/command.h"
#include "viewer/screen/screen.h"

static int run(const struct command *command, int argc, char **argv, GError **error) {
  gboolean timeline = false;
  const GOptionEntry entries[] = {
      {"timeline", 0, 0, G_OPTION_ARG_NONE, &timeline,
       "For a trace from 'learn', show this and not its steps", NULL},
      {0},
  };
  if (!command_parse(command, entries, &argc, &argv, error)) return ERROR_USAGE;
  if (argc != 2) return fail_usage(error, "view takes one trace; try 'loopscope view FILE'");
  struct show show;
  if (!timeline && show_open(&show, argv[1], NULL)) {
    bool played = screen_check_terminal(error) && show_play(&show, (struct stepper_options){0}, error);
    show_clear(&show);
    return played ? 0 : ERROR_FAILED;
  }
  return screen_run(&(struct screen_options){.trace_path = argv[1]}, error) ? 0 : ERROR_FAILED;
}

const struct command view_command = {
    .name = "view",
    .arguments = "FILE",
    .summary = "Show the timeline of a trace, finished or still growing",
    .examples = "  loopscope view incident.loopscope\n\nIn the viewer, ? lists the keys.\n",
    .run = run,
};
