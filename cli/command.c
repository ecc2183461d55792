#include "cli/command.h"

#define OPTIONS "[OPTION...] "

int command_exit_status(const GError *error) {
  return error->domain == LOOPSCOPE_ERROR ? error->code : ERROR_FAILED;
}

bool command_parse(const struct command *command, const GOptionEntry *entries, int *argc, char ***argv,
                   GError **error) {
  g_autofree char *program = g_strconcat("loopscope ", command->name, NULL);
  g_autofree char *examples = g_strconcat("Examples:\n", command->examples, NULL);
  g_set_prgname(program);
  // GLib writes this part of the usage line itself.
  const char *operands =
      command->arguments + (g_str_has_prefix(command->arguments, OPTIONS) ? strlen(OPTIONS) : 0);
  g_autoptr(GOptionContext) context = g_option_context_new(operands);
  g_option_context_set_summary(context, command->summary);
  g_option_context_set_description(context, examples);
  g_option_context_add_main_entries(context, entries, NULL);
  g_autoptr(GError) cause = NULL;
  if (g_option_context_parse(context, argc, argv, &cause)) return true;
  return fail_usage(error, "%s; see '%s --help'", cause->message, program);
}
