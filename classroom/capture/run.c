#include "classroom/capture/run.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "classroom/capture/capture.h"
#include "classroom/capture/client.h"
#include "classroom/capture/echo.h"
#include "classroom/embedded.h"
#include "collector/proc/procfs.h"
#include "collector/record/launch/invoker.h"
#include "collector/record/recorder.h"
#include "viewer/text.h"

// The program writes to a file, whose size tells exactly which step printed what. It inherits our own
// streams, so those point at the file until it has been launched.
struct redirection {
  int saved[STDERR_FILENO + 1];
  bool active;
};

static bool redirect(struct redirection *redirection, const char *path, GError **error) {
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0)
    return fail(error, "cannot create %s: %s; set TMPDIR to a writable folder", path, g_strerror(errno));
  for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
    redirection->saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(file, fd);
  }
  close(file);
  return redirection->active = true;
}

static bool restore_streams(void *context, GError **error) {
  (void)error;
  struct redirection *redirection = context;
  for (int fd = STDOUT_FILENO; redirection->active && fd <= STDERR_FILENO; fd++) {
    dup2(redirection->saved[fd], fd);
    close(redirection->saved[fd]);
  }
  redirection->active = false;
  return true;
}

bool run_has_node(void) {
  g_autofree char *path = g_find_program_in_path("node");
  return path != NULL;
}

static char *find_lesson_program(const char *source, GError **error) {
  g_autofree char *executable = g_file_read_link("/proc/self/exe", error);
  if (!executable) return NULL;
  g_autofree char *folder = g_path_get_dirname(executable);
  g_autofree char *name = g_strndup(source, strlen(source) - strlen(".c"));
  static const char *const places[] = {"lessons", "../lib/loopscope",
                                       "../lib/" LOOPSCOPE_MULTIARCH "/loopscope"};
  for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
    g_autofree char *path = g_build_filename(folder, places[i], name, NULL);
    if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE)) return g_steal_pointer(&path);
  }
  (void)fail(
      error,
      "the lesson's program '%s' is in neither %s/lessons nor %s/../lib/loopscope; install loopscope again",
      name, folder, folder);
  return NULL;
}

static GStrv build_command(const struct run_options *run, int64_t origin_ns, GError **error) {
  g_autofree char *path = run->script ? script_log_prepare(run->folder, origin_ns, error)
                                      : find_lesson_program(run->c_lesson, error);
  if (!path) return NULL;
  g_autoptr(GStrvBuilder) command = g_strv_builder_new();
  g_autofree char *script = run->script ? g_canonicalize_filename(run->script, NULL) : NULL;
  if (script)
    g_strv_builder_add_many(command, "node", "--require", path, script, NULL);
  else
    g_strv_builder_add(command, path);
  if (run->arguments) g_strv_builder_addv(command, (const char **)run->arguments);
  return g_strv_builder_end(command);
}

static bool holds_pid(const GArray *pids, int pid) {
  for (guint i = 0; i < pids->len; i++)
    if (g_array_index(pids, int, i) == pid) return true;
  return false;
}

// The recorder only asks a program to end, and a student's may ignore that or leave children. Each that dies
// hands its own children on to us.
static void end_children_but(const GArray *earlier) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (bool ended = true; ended;) {
    g_autoptr(GArray) children = procfs_thread_children(getpid(), getpid());
    ended = false;
    for (guint i = 0; i < children->len; i++) {
      int pid = g_array_index(children, int, i);
      if (!holds_pid(earlier, pid) && kill(pid, SIGKILL) == 0) ended |= waitpid(pid, NULL, 0) == pid;
    }
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

static bool record(const struct run_options *run, struct recorder_options *options, const char *output_path,
                   struct capture *capture, GError **error) {
  struct redirection redirection;
  if (!redirect(&redirection, output_path, error)) return false;
  struct echo *echo =
      run->script ? echo_start(run->folder, output_path, redirection.saved[STDERR_FILENO]) : NULL;
  g_autoptr(GArray) earlier = procfs_thread_children(getpid(), getpid());
  options->context = &redirection;
  options->on_ready = restore_streams;
  struct client *client = run->client ? client_start(run->client, run->folder) : NULL;
  struct recorder_result result = {0};
  invoker_own_files(false);
  bool recorded = recorder_run(options, &result, error), stopped = false;
  invoker_own_files(true);
  restore_streams(&redirection, NULL);
  echo_finish(echo);
  g_autofree char *client_output = client ? client_finish(client, &stopped) : NULL;
  end_children_but(earlier);
  capture->client_output = steps_keep(capture->steps, client_output, -1);
  capture->exit_status = result.exit_status;
  if (stopped) capture->stop = STOP_CLIENT_DONE;
  return recorded;
}

static bool gather(const struct run_options *run, struct capture *capture, const char *output_path,
                   int64_t origin_ns, GError **error) {
  g_autoptr(GMappedFile) output = g_mapped_file_new(output_path, false, error);
  if (!output) return false;
  capture->output = g_mapped_file_get_contents(output);
  capture->output_length = MIN(g_mapped_file_get_length(output), STEPS_MAX_OUTPUT_BYTES);
  if (!capture->stop && trace_recording(capture->trace)->duration_ns >= run->limit_ns)
    capture->stop = STOP_TIME;
  if (run->script)
    script_log_read(capture, run->folder, origin_ns);
  else
    span_log_read(capture, run->c_lesson, embedded_file(run->c_lesson));
  if (run->script && !capture->pid && !capture->stop) {
    g_autofree char *said =
        g_strndup(capture->output ? capture->output : "", MIN(capture->output_length, 300));
    g_autofree char *safe = text_safe(g_strstrip(said));
    return fail(
        error,
        "node ended before it came to the script, and said \"%s\"; the classroom needs Node 18 or later",
        safe);
  }
  capture_finish(capture);
  return true;
}

static bool record_steps(const struct run_options *run, const char *trace_path, struct capture *capture,
                         GError **error) {
  int64_t origin_ns = g_get_monotonic_time() * NS_PER_US;
  g_auto(GStrv) command = build_command(run, origin_ns, error);
  g_autofree char *output_path = g_build_filename(run->folder, "output", NULL);
  struct recorder_options options = {.trace = {.path = trace_path, .force = run->force},
                                     .command = command,
                                     .environment = run->environment,
                                     .duration_ns = run->limit_ns};
  if (!command || !record(run, &options, output_path, capture, error)) return false;
  capture->trace = trace_open(trace_path, error);
  if (!capture->trace) return false;
  bool gathered = gather(run, capture, output_path, origin_ns, error);
  trace_close(capture->trace);
  return gathered && steps_append(capture->steps, trace_path, error);
}

// The folder may serve another run.
static void remove_leftovers(const char *folder) {
  static const char *const names[] = {"log", "output", "started", "listening", "reading", "run.loopscope"};
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autofree char *path = g_build_filename(folder, names[i], NULL);
    g_unlink(path);
  }
}

struct playback *run_capture(const struct run_options *run, GError **error) {
  g_autofree char *trace_path =
      run->trace_path ? g_strdup(run->trace_path) : g_build_filename(run->folder, "run.loopscope", NULL);
  struct capture capture = {.steps = steps_new(), .limit_ns = run->limit_ns};
  // Under sudo the program runs as the user, so its files and the trace are handled as that user too.
  invoker_own_files(true);
  bool recorded = record_steps(run, trace_path, &capture, error);
  steps_free(capture.steps);
  struct playback *playback = recorded ? playback_open(trace_path, error) : NULL;
  remove_leftovers(run->folder);
  invoker_own_files(false);
  return playback;
}
