#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"

// In the order of the help. NAME stands for NAME_command, in cli/NAME.c.
#define COMMANDS(X) X(top) X(record) X(view) X(report) X(dump) X(ps) X(sql) X(export) X(learn)

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,
COMMANDS(DECLARE)
static const struct command *const commands[] = {COMMANDS(LIST) NULL};

static void print_help(FILE *stream) {
  fputs("loopscope shows what an event loop is doing and says why it stopped.\n\n", stream);
  fputs("Usage: loopscope COMMAND [OPTION...]\n\n", stream);
  for (const struct command *const *command = commands; *command; command++)
    fprintf(stream, "  %-8s %s\n", (*command)->name, (*command)->summary);
  fputs("\n'loopscope COMMAND --help' gives a command's options and examples. To begin:\n", stream);
  fputs("  loopscope top -- node server.js\n", stream);
}

static int run(int argc, char **argv, GError **error) {
  if (strcmp(argv[0], "--version") == 0) {
    puts("loopscope " LOOPSCOPE_VERSION);
    return 0;
  }
  if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[0])) {
    if (argc > 1) return run(2, (char *[]){argv[1], "--help", NULL}, error);
    print_help(stdout);
    return 0;
  }
  for (const struct command *const *command = commands; *command; command++)
    if (strcmp(argv[0], (*command)->name) == 0) return (*command)->run(*command, argc, argv, error);
  return fail_usage(error, "there is no command '%s'; see 'loopscope --help'", argv[0]);
}

// The next file that we opened would take a closed stream's number. Its stand-in fails as the closed stream
// would, and is closed again for a command that we launch.
static void hold_closed_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char **argv) {
  hold_closed_streams();
  setlocale(LC_CTYPE, "");
  if (argc < 2) {
    print_help(stderr);
    return ERROR_USAGE;
  }
  g_autoptr(GError) error = NULL;
  int status = run(argc - 1, argv + 1, &error);
  if (!error) return status;
  fprintf(stderr, "loopscope: %s\n", error->message);
  return command_exit_status(error);
}
