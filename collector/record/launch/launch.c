#include "collector/record/launch/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/record/launch/invoker.h"
#include "probe/ring.h"

#define LIBRARY "libloopscope.so.0"
// How long a daemon has, after the command that started it has ended, to reach its loop.
#define DAEMON_GRACE_NS (2 * NS_PER_S)
#define TERMINATION_GRACE_US (5 * G_USEC_PER_SEC)

struct launch {
  struct roster *roster;
  char *program;
  char **environment;
  GHashTable *others;  // children that we had before, which are not ours to reap or end
  pid_t pid;
  bool ended, terminated;
  int wait_status;
  sigset_t passed;  // the signals that we have passed on
  int64_t ended_ns;
};

static char *find_library(GError **error) {
  static const char *const places[] = {".", "../lib", ("../lib/" LOOPSCOPE_MULTIARCH)};
  g_autofree char *executable = procfs_link("self/exe");
  g_autofree char *folder = g_path_get_dirname(executable ? executable : "/");
  for (size_t index = 0; index < G_N_ELEMENTS(places); index++) {
    g_autofree char *relative = g_build_filename(places[index], LIBRARY, NULL);
    g_autofree char *path = g_canonicalize_filename(relative, folder);
    if (access(path, R_OK) == 0) return g_steal_pointer(&path);
  }
  (void)fail(error,
             "cannot launch a command: " LIBRARY
             " is in neither %s nor %s/../lib; build or install loopscope again",
             folder, folder);
  return NULL;
}

// What was there comes first, so that it behaves as it did.
static char **append(char **environment, const char *name, const char *value) {
  const char *before = g_environ_getenv(environment, name);
  g_autofree char *joined = before && *before ? g_strconcat(before, ":", value, NULL) : g_strdup(value);
  return g_environ_setenv(environment, name, joined, TRUE);
}

static char **make_environment(const struct recorder_options *options, const char *library,
                               const char *socket_name) {
  char **environment = invoker_environment(g_get_environ());
  for (char *const *pair = options->environment; pair && *pair; pair++) {
    g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
    environment = g_environ_setenv(environment, parts[0], parts[1] ? parts[1] : "", TRUE);
  }
  // LD_PRELOAD cannot hold a space, but the search path can.
  g_autofree char *folder = g_path_get_dirname(library);
  if (strchr(library, ' ')) environment = append(environment, "LD_LIBRARY_PATH", folder);
  environment = append(environment, "LD_PRELOAD", strchr(library, ' ') ? LIBRARY : library);
  return g_environ_setenv(environment, RING_SOCKET_VARIABLE, socket_name, TRUE);
}

struct launch *launch_open(struct roster *roster, const char *socket_name, GError **error) {
  const char *name = roster->options->command[0];
  g_autofree char *program = g_find_program_in_path(name);
  if (!program) {
    const char *why = !strchr(name, '/')        ? "there is no such command on PATH"
                      : access(name, F_OK) == 0 ? "it is not an executable file"
                                                : "there is no such file";
    (void)fail(error, "cannot run '%s': %s; give the program first, as in '-- node server.js'", name, why);
    return NULL;
  }
  g_autofree char *library = find_library(error);
  if (!library) return NULL;
  if (strchr(library, ':')) {
    (void)fail(
        error,
        "cannot preload %s: the loader takes a colon to end a path; move loopscope to a folder with none",
        library);
    return NULL;
  }
  struct launch launch = {.roster = roster,
                          .program = g_steal_pointer(&program),
                          .others = g_hash_table_new(NULL, NULL),
                          .environment = make_environment(roster->options, library, socket_name)};
  return g_memdup2(&launch, sizeof launch);
}

void launch_close(struct launch *launch) {
  if (!launch) return;
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  g_free(launch->program);
  g_strfreev(launch->environment);
  g_hash_table_unref(launch->others);
  g_free(launch);
}

// Orphans come to the first thread. What our other threads start is their own affair.
static GArray *list_children(const struct launch *launch) {
  GArray *children = procfs_thread_children(getpid(), getpid());
  for (guint index = children->len; index--;)
    if (g_hash_table_contains(launch->others, GINT_TO_POINTER(g_array_index(children, int, index))))
      g_array_remove_index_fast(children, index);
  return children;
}

static _Noreturn void become_command(const struct launch *launch, const struct inheritance *inheritance,
                                     int terminal, int report) {
  bool ready = true;
  if (terminal >= 0) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    ready = dup2(nothing, STDIN_FILENO) >= 0 && dup2(terminal, STDOUT_FILENO) >= 0 &&
            dup2(terminal, STDERR_FILENO) >= 0;
  }
  setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
  signals_restore(&inheritance->signals);
  if (ready && invoker_become())
    execvpe(launch->program, launch->roster->options->command, launch->environment);
  _exit(write(report, &errno, sizeof errno) < 0 ? 126 : 127);
}

bool launch_start(struct launch *launch, const struct inheritance *inheritance, int terminal,
                  GError **error) {
  g_autoptr(GArray) others = list_children(launch);
  for (guint index = 0; index < others->len; index++)
    g_hash_table_add(launch->others, GINT_TO_POINTER(g_array_index(others, int, index)));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  int report[2] = {-1, -1};
  launch->pid = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
  int cause = errno;
  if (launch->pid == 0) become_command(launch, inheritance, terminal, report[1]);
  if (terminal >= 0) close(terminal);
  close(report[1]);
  bool started = launch->pid > 0 && read(report[0], &cause, sizeof cause) == 0;
  close(report[0]);
  launch->roster->first_pid = launch->pid;
  if (started) return true;
  if (launch->pid > 0) waitpid(launch->pid, NULL, 0);
  return fail(error, "cannot run %s: %s; check that it, and any interpreter that it names, can be executed",
              launch->program, g_strerror(cause));
}

void launch_reap(struct launch *launch) {
  g_autoptr(GArray) children = list_children(launch);
  if (!launch->ended) g_array_append_val(children, launch->pid);
  for (guint index = 0; index < children->len; index++) {
    pid_t pid = g_array_index(children, int, index);
    int status;
    if (waitpid(pid, &status, WNOHANG) != pid) continue;
    roster_note_exit(launch->roster, pid, status);
    if (pid != launch->pid) continue;
    launch->ended = true;
    launch->wait_status = launch->terminated ? 0 : status;
    launch->ended_ns = clock_now(&launch->roster->clock);
  }
}

bool launch_has_ended(const struct launch *launch) {
  return launch->ended;
}

void launch_pass_signal(struct launch *launch, const struct signalfd_siginfo *signal) {
  int number = (int)signal->ssi_signo;
  // What it sends to its parent, or to its whole group, must not come back to it.
  bool has_had_it = (pid_t)signal->ssi_pid == launch->pid ||
                    (signal_is_from_terminal(signal) && getpgid(launch->pid) == getpgrp());
  if (!launch->ended && !has_had_it) {
    kill(launch->pid, number);
    sigaddset(&launch->passed, number);
  }
  // A shell takes the terminal back only once we have stopped too.
  if (number == SIGTSTP) signals_suspend();
}

bool launch_was_told_to_end(const struct launch *launch) {
  return launch->ended &&
         (sigismember(&launch->passed, SIGTERM) || sigismember(&launch->passed, SIGINT) ||
          (WIFSIGNALED(launch->wait_status) && sigismember(&launch->passed, WTERMSIG(launch->wait_status))));
}

void launch_wait(struct launch *launch, const struct signals *signals) {
  for (launch_reap(launch); !launch->ended; launch_reap(launch)) {
    poll(&(struct pollfd){signals->fd, POLLIN, 0}, 1, -1);
    for (struct signalfd_siginfo signal; signals_next(signals, &signal);)
      if (signal.ssi_signo != SIGCHLD) launch_pass_signal(launch, &signal);
  }
}

bool launch_is_over(struct launch *launch, int64_t ns) {
  if (!launch->ended || g_hash_table_size(launch->roster->members)) return false;
  g_autoptr(GArray) orphans = list_children(launch);
  return !orphans->len || ns - launch->ended_ns > DAEMON_GRACE_NS;
}

// A shell that is ended leaves its own command to us, so this goes on until nothing is left.
bool launch_terminate(struct launch *launch) {
  g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
  launch_reap(launch);
  launch->terminated = !launch->ended;
  for (int64_t deadline = g_get_monotonic_time() + TERMINATION_GRACE_US; g_get_monotonic_time() < deadline;
       g_usleep(2000)) {
    launch_reap(launch);
    g_autoptr(GArray) children = list_children(launch);
    if (!launch->ended) g_array_append_val(children, launch->pid);
    if (!children->len) return true;
    for (guint index = 0; index < children->len; index++)
      if (g_hash_table_add(told, GINT_TO_POINTER(g_array_index(children, int, index))))
        kill(g_array_index(children, int, index), SIGTERM);
  }
  return false;
}

int launch_exit_status(const struct launch *launch) {
  return WIFSIGNALED(launch->wait_status) ? 128 + WTERMSIG(launch->wait_status)
                                          : WEXITSTATUS(launch->wait_status);
}
