#include "classroom/capture/echo.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "classroom/capture/notice.h"
#include "collector/proc/procfs.h"
#include "viewer/text.h"

enum { LOOK_EVERY_MS = 20 };

struct echo {
  const char *folder;
  FILE *output, *terminal;
  int over;  // an eventfd: the recording has ended
  GThread *thread;
};

// As readFileSync(0) and its kin are, of which the preload hears nothing.
static bool blocked_on_terminal(int pid) {
  char call[256], *rest;
  if (procfs_read(call, sizeof call, "%d/syscall", pid) <= 0) return false;
  if (g_ascii_strtoll(call, &rest, 10) != SYS_read || rest == call) return false;
  g_autofree char *file = procfs_link("%d/fd/%d", pid, (int)g_ascii_strtoll(rest, NULL, 16));
  g_autofree char *input = procfs_link("%d/fd/%d", getpid(), STDIN_FILENO);
  return file && (g_strcmp0(file, input) == 0 || strcmp(file, "/dev/tty") == 0);
}

static bool waits_for_input(const char *folder) {
  int value;
  return notice_read(folder, "reading", &value) ||
         (notice_read(folder, "started", &value) && blocked_on_terminal(value));
}

static void show_new_output(struct echo *echo) {
  g_autofree char *line = NULL;
  size_t size = 0;
  clearerr(echo->output);
  for (ssize_t length; (length = getline(&line, &size, echo->output)) > 0;) {
    bool whole = line[length - 1] == '\n';
    if (whole) line[length - 1] = '\0';
    g_autofree char *safe = text_safe(line);
    fprintf(echo->terminal, "%s%s", safe, whole ? "\n" : "");
  }
  fflush(echo->terminal);
}

static void *follow(void *data) {
  struct echo *echo = data;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (bool over = false, showing = false; !over;) {
    over = poll(&(struct pollfd){echo->over, POLLIN, 0}, 1, LOOK_EVERY_MS) > 0;
    showing = showing || waits_for_input(echo->folder);
    if (showing) show_new_output(echo);
  }
  return NULL;
}

struct echo *echo_start(const char *folder, const char *output_path, int terminal) {
  if (!isatty(STDIN_FILENO) || !isatty(terminal)) return NULL;
  struct echo *echo = g_new(struct echo, 1);
  *echo = (struct echo){folder, fopen(output_path, "re"), fdopen(fcntl(terminal, F_DUPFD_CLOEXEC, 0), "w"),
                        .over = eventfd(0, EFD_CLOEXEC)};
  if (echo->output && echo->terminal && echo->over >= 0) echo->thread = g_thread_new("echo", follow, echo);
  return echo;
}

void echo_finish(struct echo *echo) {
  if (!echo) return;
  eventfd_write(echo->over, 1);
  if (echo->thread) g_thread_join(echo->thread);
  if (echo->output) fclose(echo->output);
  if (echo->terminal) fclose(echo->terminal);
  close(echo->over);
  g_free(echo);
}
