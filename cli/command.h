// A command of the loopscope program. Each is defined in its own file and listed in cli/main.c.
#pragma once

#include "trace/error.h"

enum { EXIT_FAIL_ON = 3 };

struct command {
  const char *name;
  const char *arguments;  // "[OPTION...] FILE"
  const char *summary;
  const char *examples;  // whole lines, for --help
  // argv[0] is the command's name. Returns the exit status; if *error is set, its code is the status instead.
  int (*run)(const struct command *command, int argc, char **argv, GError **error);
};

int command_exit_status(const GError *error);

// Takes the options out of *argc and *argv, leaving the name and then the operands. --help prints and exits.
bool command_parse(const struct command *command, const GOptionEntry *entries, int *argc, char ***argv,
                   GError **error);
