#include "collector/record/launch/output.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PIPE_SIZE = 1 << 20, READ_SIZE = 65536, LONGEST_LINE = 4096 };

struct output {
  int terminal, pipe;
  GString *line;
};

// Ends when the last writer has closed the terminal. What does not fit in the pipe is dropped, and marked.
static _Noreturn void relay(int terminal, int pipe) {
  static const char mark[] = "\n[output dropped]\n";
  setsid();
  prctl(PR_SET_NAME, "loopscope-relay");
  signal(SIGPIPE, SIG_IGN);
  sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
  terminal = fcntl(terminal, F_DUPFD, STDERR_FILENO + 1);
  dup2(pipe, STDOUT_FILENO);
  dup2(terminal, STDIN_FILENO);
  closefrom(STDERR_FILENO);
  char buffer[LONGEST_LINE];
  bool dropped = false;
  for (ssize_t size; (size = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;) {
    if (dropped) dropped = write(STDOUT_FILENO, mark, sizeof mark - 1) < 0;
    if (!dropped) dropped = write(STDOUT_FILENO, buffer, (size_t)size) < 0;
  }
  _exit(0);
}

struct output *output_open(GError **error) {
  int ours, theirs, ends[2];
  if (openpty(&ours, &theirs, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 120}) != 0 ||
      pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
    (void)fail(
        error,
        "cannot make a terminal for the command's output: %s; mount /dev/pts, or use 'loopscope record'",
        g_strerror(errno));
    return NULL;
  }
  fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
  fcntl(theirs, F_SETFD, FD_CLOEXEC);
  if (fork() == 0) relay(ours, ends[1]);
  close(ours);
  close(ends[1]);
  return g_memdup2(&(struct output){theirs, ends[0], g_string_new(NULL)}, sizeof(struct output));
}

void output_close(struct output *output) {
  if (!output) return;
  if (output->terminal >= 0) close(output->terminal);
  close(output->pipe);
  g_string_free(output->line, TRUE);
  g_free(output);
}

int output_take_terminal(struct output *output) {
  int terminal = output->terminal;
  output->terminal = -1;
  return terminal;
}

static void end_line(GString *line, struct trace_writer *writer, int64_t ns) {
  while (line->len && line->str[line->len - 1] == '\r') g_string_truncate(line, line->len - 1);
  trace_write_output(writer, ns, line->str, line->len);
  g_string_truncate(line, 0);
}

void output_read(struct output *output, struct trace_writer *writer, int64_t ns, bool last) {
  char buffer[READ_SIZE];
  ssize_t size;
  for (int total = 0; total < PIPE_SIZE && (size = read(output->pipe, buffer, sizeof buffer)) > 0;
       total += READ_SIZE) {
    for (const char *at = buffer; at < buffer + size; at++) {
      if (*at != '\n') g_string_append_c(output->line, *at);
      if (*at == '\n' || output->line->len == LONGEST_LINE) end_line(output->line, writer, ns);
    }
  }
  if (last && output->line->len) end_line(output->line, writer, ns);
}
