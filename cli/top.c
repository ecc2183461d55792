// The recorder runs in a process of its own, which neither Ctrl-Z nor a slow terminal holds up.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/listing.h"
#include "cli/recording.h"
#include "cli/scratch.h"
#include "collector/record/launch/invoker.h"
#include "trace/reader.h"
#include "viewer/screen/picker.h"
#include "viewer/screen/screen.h"
#include "viewer/text.h"

#define TEMPORARY_MAX_BYTES INT64_C(256000000)

enum { LAST_LINES = 20, MESSAGE_SIZE = 2048 };

// From the recorder to the viewer: once when it is ready, with code 0, and once if it fails.
struct news {
  int code;
  char message[MESSAGE_SIZE];
};

static bool send_news(int fd, int code, const char *message) {
  struct news news = {code, {0}};
  g_strlcpy(news.message, message, sizeof news.message);
  return write(fd, &news, sizeof news) == sizeof news;
}

static bool on_ready(void *fd, GError **error) {
  return send_news(*(int *)fd, 0, "") || fail(error, "the viewer has gone");
}

// Whichever of the two processes ends last removes the folder.
static _Noreturn void be_recorder(struct recorder_options *options, int news, int stop, const char *folder) {
  setsid();
  options->stop_fd = stop;
  options->context = &news;
  options->on_ready = on_ready;
  g_autoptr(GError) error = NULL;
  bool recorded = recorder_run(options, &(struct recorder_result){0}, &error);
  signal(SIGPIPE, SIG_IGN);
  if (!recorded) send_news(news, command_exit_status(error), error->message);
  close(news);
  fcntl(stop, F_SETFL, 0);
  while (read(stop, &(char){0}, 1) > 0) continue;
  scratch_folder_remove(folder);
  _exit(0);
}

// True if it is ready, or has ended with no failure.
static bool receive_news(int fd, bool must_be_ready, GError **error) {
  struct news news;
  if (read(fd, &news, sizeof news) != sizeof news)
    return !must_be_ready ||
           fail(error, "the recorder ended before it began; try 'loopscope record' to see why");
  if (news.code) g_set_error_literal(error, LOOPSCOPE_ERROR, news.code, news.message);
  return !news.code;
}

// The screen has gone, and with it what the command said last, such as why it ended.
static void print_last_output(const char *path) {
  struct trace *trace = trace_open(path, NULL);
  if (!trace) return;
  int64_t first, last;
  trace_output_extent(trace, &first, &last);
  g_autoptr(GArray) lines = trace_output(trace, MAX(first, last - LAST_LINES + 1), LAST_LINES);
  g_autoptr(GRegex) colours = g_regex_new("\\e\\[[0-9;]*m", G_REGEX_RAW, 0, NULL);
  for (guint index = 0; index < lines->len; index++) {
    const char *text = g_array_index(lines, struct output_line, index).text;
    g_autofree char *plain = g_regex_replace_literal(colours, text, -1, 0, "", 0, NULL),
                    *safe = text_safe(plain);
    puts(safe);
  }
  trace_close(trace);
}

static bool watch(struct recorder_options *options, const struct screen_options *screen, const char *folder,
                  GError **error) {
  int news[2], stop[2];
  pid_t recorder = pipe2(news, O_CLOEXEC) == 0 && pipe2(stop, O_CLOEXEC) == 0 ? fork() : -1;
  if (recorder < 0)
    return fail(error, "cannot start the recorder: %s; free some processes or descriptors",
                g_strerror(errno));
  close(recorder ? news[1] : news[0]);
  close(recorder ? stop[0] : stop[1]);
  if (!recorder) be_recorder(options, news[1], stop[0], folder);
  signal(SIGPIPE, SIG_IGN);
  // The viewer opens the files that a trace names, and saves copies, as the user who ran sudo.
  bool shown =
      (invoker_become() || fail(error, "cannot give up root: %s; run it without sudo", g_strerror(errno))) &&
      receive_news(news[0], true, error) && screen_run(screen, error);
  bool stopped = write(stop[1], "", 1) == 1;
  shown &= receive_news(news[0], false, shown ? error : NULL);
  if (shown && options->command)
    print_last_output(screen->output_path ? screen->output_path : screen->trace_path);
  close(stop[1]);
  close(news[0]);
  waitpid(recorder, NULL, 0);
  return shown && (stopped || fail(error, "the recorder was killed, so the trace is incomplete"));
}

static bool pick_target(struct recording_request *request, GError **error) {
  size_t hidden;
  g_autoptr(GPtrArray) candidates = list_candidates(&hidden), rows = listing_rows(candidates);
  if (!rows->len)
    return fail(error, "no process here has an event loop%s; launch one with 'loopscope top -- COMMAND'",
                hidden ? " that this user may look into (sudo would show others)" : "");
  int choice;
  if (!picker_run(&(struct picker_options){"Choose a process to attach to", listing_header, rows}, &choice,
                  error) ||
      choice < 0)
    return false;
  recording_add_pid(request, ((const struct candidate *)candidates->pdata[choice])->pid);
  return true;
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_recording) request = {0};
  gboolean keep_output = FALSE;
  const GOptionEntry entries[] = {{"keep-output", 0, 0, G_OPTION_ARG_NONE, &keep_output,
                                   "Store the command's output in the trace; it may hold secrets", NULL},
                                  {0}};
  if (!recording_parse(&request, command, entries, argc, argv, error) || !screen_check_terminal(error))
    return 0;
  if (!recording_has_target(&request) && !pick_target(&request, error)) return 0;
  g_autofree char *folder = scratch_folder_new(error);
  if (!folder) return 0;
  struct recorder_options *options = &request.options;
  g_autofree char *temporary = g_build_filename(folder, "trace.loopscope", NULL),
                  *output = g_build_filename(folder, "output.loopscope", NULL);
  if (!request.output) options->trace.path = temporary;
  if (!request.output && !options->trace.max_bytes) options->trace.max_bytes = TEMPORARY_MAX_BYTES;
  options->output = OUTPUT_CAPTURE;
  options->output_path = options->command && !keep_output ? output : NULL;
  struct screen_options screen = {options->trace.path, options->output_path, !request.output};
  if (watch(options, &screen, folder, error) && request.output)
    fprintf(stderr, "loopscope: wrote %s\n", request.output);
  scratch_folder_remove(folder);
  return 0;
}

const struct command top_command = {
    .name = "top",
    .arguments = "[OPTION...] [-p PID | --runtime NAME | --match REGEX | -- COMMAND...]",
    .summary = "Show the live timeline; with no target, pick one from a list",
    .examples =
        "  loopscope top -- node server.js\n"
        "  loopscope top -p 4121\n"
        "  sudo loopscope top -o incident.loopscope\n",
    .run = run,
};
