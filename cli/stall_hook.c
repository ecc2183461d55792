#include "cli/stall_hook.h"

#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/messages.h"
#include "collector/record/launch/invoker.h"

enum { MAX_WAITING = 100, PATIENCE_MS = 30000 };

struct stall_hook {
  const char *command;
  GThreadPool *pool;
  char **environment;
  _Atomic int64_t deadline_us;  // for the commands that are due at the end; 0 until then
};

static void prepare_child(void *unused) {
  (void)unused;
  setpgid(0, 0);
  signal(SIGPIPE, SIG_DFL);
  signal(SIGXFSZ, SIG_DFL);
  sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
  if (!invoker_become()) _exit(126);
}

static void wait_for(GPid child) {
  struct pollfd ended = {(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0};
  if (poll(&ended, 1, PATIENCE_MS) == 0) kill(-child, SIGKILL);
  close(ended.fd);
  int status = 0;
  g_autoptr(GError) error = NULL;
  if (waitpid(child, &status, 0) == child && !g_spawn_check_wait_status(status, &error))
    messages_say("--on-stall failed: %s", error->message);
}

static void run(void *data, void *context) {
  g_autofree char *json = data;
  struct stall_hook *hook = context;
  if (hook->deadline_us && g_get_monotonic_time() > hook->deadline_us) {
    messages_say("--on-stall is too far behind at the end, so it is not run for a stall");
    return;
  }
  // A file, so that a command that does not read it holds nothing up. Standard output is the traced
  // command's.
  int input = memfd_create("stall", MFD_CLOEXEC);
  dprintf(input, "%s\n", json);
  lseek(input, 0, SEEK_SET);
  GPid child;
  g_autoptr(GError) error = NULL;
  if (g_spawn_async_with_fds(NULL, (char *[]){"/bin/sh", "-c", (char *)hook->command, NULL},
                             hook->environment, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL, &child, input,
                             STDERR_FILENO, STDERR_FILENO, &error)) {
    wait_for(child);
  } else {
    messages_say("--on-stall could not be run: %s", error->message);
  }
  close(input);
}

struct stall_hook *stall_hook_new(const char *command) {
  struct stall_hook *hook = g_new(struct stall_hook, 1);
  *hook = (struct stall_hook){command, g_thread_pool_new(run, hook, 1, TRUE, NULL),
                              invoker_environment(g_get_environ()), 0};
  return hook;
}

void stall_hook_run(struct stall_hook *hook, char *json) {
  if (g_thread_pool_unprocessed(hook->pool) < MAX_WAITING) {
    g_thread_pool_push(hook->pool, json, NULL);
    return;
  }
  messages_say("--on-stall is %d stalls behind, so it is not run for this one", MAX_WAITING);
  g_free(json);
}

void stall_hook_free(struct stall_hook *hook) {
  if (!hook) return;
  hook->deadline_us = g_get_monotonic_time() + PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
  g_thread_pool_free(hook->pool, FALSE, TRUE);
  g_strfreev(hook->environment);
  g_free(hook);
}
