#include "classroom/capture/client.h"

#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "classroom/capture/notice.h"
#include "collector/record/launch/invoker.h"

enum {
  LOOK_EVERY_MS = 10,
  SETTLE_MS = 100,  // for the server to see the client's sockets close
  LAST_ANSWER_MS = 500,
  MAX_OUTPUT_BYTES = 16 * 1000,
};

struct client {
  char *const *command;
  const char *folder;
  GThread *thread;
  int over;  // an eventfd: the recording has ended
  GString *output;
  char *trouble;
  bool stopped;
};

// Whether the process ended, or else the recording, in that time. A pidfd of -1 stands for none.
static bool ends_within(const struct client *client, int pidfd, int timeout_ms) {
  return poll((struct pollfd[]){{client->over, POLLIN, 0}, {pidfd, POLLIN, 0}}, 2, timeout_ms) > 0;
}

static void enter_own_session(void *signals) {
  setsid();
  if (!invoker_become()) _exit(126);
  sigprocmask(SIG_SETMASK, signals, NULL);
}

// Keeps the first of what can be read now. False if there was nothing.
static bool read_output(struct client *client, int pipe) {
  char bytes[BUFSIZ];
  ssize_t length = read(pipe, bytes, sizeof bytes);
  if (length > 0 && client->output->len < MAX_OUTPUT_BYTES)
    g_string_append_len(client->output, bytes, length);
  return length > 0;
}

static void follow_command(struct client *client, pid_t pid, int pipe) {
  enum { ENDED, OVER, OUTPUT };
  struct pollfd polls[] = {{pidfd_open(pid, 0), POLLIN, 0}, {client->over, POLLIN, 0}, {pipe, POLLIN, 0}};
  while (poll(polls, G_N_ELEMENTS(polls), -1) > 0 && !polls[ENDED].revents && !polls[OVER].revents)
    if (!read_output(client, pipe)) polls[OUTPUT].fd = -1;
  // A script that ends first may have left its last answer on the way to the client.
  if (poll(&polls[ENDED], 1, LAST_ANSWER_MS) == 0)
    client->trouble = g_strdup("(stopped, as the script ended first)");
  close(polls[ENDED].fd);
  kill(-pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  while (client->output->len < MAX_OUTPUT_BYTES && read_output(client, pipe)) continue;
  if (WIFEXITED(status) && WEXITSTATUS(status))
    client->trouble = g_strdup_printf("(exited with status %d)", WEXITSTATUS(status));
}

static void run_command(struct client *client, int port, sigset_t *signals) {
  g_autofree char *number = g_strdup_printf("%d", port);
  g_auto(GStrv) environment = g_environ_setenv(invoker_environment(g_get_environ()), "PORT", number, true);
  g_autoptr(GError) error = NULL;
  int pipe[2] = {-1, -1};
  GPid pid;
  if (g_unix_open_pipe(pipe, FD_CLOEXEC, &error) && g_unix_set_fd_nonblocking(pipe[0], true, &error) &&
      g_spawn_async_with_fds(NULL, (char **)client->command, environment,
                             G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, enter_own_session, signals,
                             &pid, -1, pipe[1], pipe[1], &error))
    follow_command(client, pid, pipe[0]);
  else
    client->trouble = g_strdup(error->message);
  close(pipe[0]);
  close(pipe[1]);
}

static void *drive(void *data) {
  struct client *client = data;
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  int pid, port;
  while (!notice_read(client->folder, "listening", &port) || !notice_read(client->folder, "started", &pid)) {
    if (!ends_within(client, -1, LOOK_EVERY_MS)) continue;
    client->trouble = g_strdup("(never started, as the script did not listen on a socket)");
    return NULL;
  }
  int server = pidfd_open(pid, 0);
  run_command(client, port, &none);
  client->stopped =
      !ends_within(client, server, SETTLE_MS) && pidfd_send_signal(server, SIGTERM, NULL, 0) == 0;
  close(server);
  return NULL;
}

struct client *client_start(char *const *command, const char *folder) {
  struct client *client = g_new(struct client, 1);
  *client = (struct client){command, folder, .over = eventfd(0, EFD_CLOEXEC), .output = g_string_new(NULL)};
  client->thread = g_thread_new("client", drive, client);
  return client;
}

char *client_finish(struct client *client, bool *stopped) {
  eventfd_write(client->over, 1);
  g_thread_join(client->thread);
  GString *output = client->output;
  if (output->len && output->str[output->len - 1] != '\n') g_string_append_c(output, '\n');
  if (client->trouble) g_string_append(output, client->trouble);
  *stopped = client->stopped;
  close(client->over);
  g_free(client->trouble);
  g_free(client);
  return g_string_free(output, false);
}
