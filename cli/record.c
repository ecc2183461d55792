#include <pthread.h>
#include <signal.h>

#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/stall_hook.h"
#include "viewer/metrics/server.h"
#include "viewer/report/report.h"

struct record {
  const struct recorder_options *options;
  struct trace *trace;
  struct metrics_server *metrics;
  struct stall_hook *hook;
  GHashTable *hooked;  // the episodes for which it has run, that have yet to end
  bool told_of_failure;
};

static bool on_ready(void *context, GError **error) {
  (void)error;
  const struct record *record = context;
  if (record->metrics) messages_say("serving metrics at %s", metrics_server_url(record->metrics));
  if (!record->options->command) messages_say("recording to %s; Ctrl-C ends it", record->options->trace.path);
  return true;
}

static void on_episode(void *context, int64_t episode, bool ended) {
  struct record *record = context;
  if (!record->trace) record->trace = trace_open(record->options->trace.path, NULL);
  g_autofree char *line = record->trace ? report_episode_line(record->trace, episode) : NULL;
  if (!line) return;
  messages_say("%s", line);
  bool is_new = ended ? !g_hash_table_remove(record->hooked, GSIZE_TO_POINTER(episode))
                      : g_hash_table_add(record->hooked, GSIZE_TO_POINTER(episode));
  char *json = is_new && record->hook ? report_episode_json(record->trace, episode) : NULL;
  if (json) stall_hook_run(record->hook, json);
}

static void on_warning(void *context, const char *what, const char *why) {
  (void)context;
  messages_say("%s: %s", what, why);
}

static void on_failure(void *context, const GError *error) {
  struct record *record = context;
  record->told_of_failure = true;
  messages_say("%s; the command runs on, unrecorded", error->message);
}

static void close_readers(void *context) {
  struct record *record = context;
  g_clear_pointer(&record->metrics, metrics_server_stop);
  g_clear_pointer(&record->trace, trace_close);
}

// Signals must reach the recorder, so no other thread may take them.
static bool start_threads(struct record *record, const char *listen, const char *on_stall, GError **error) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  messages_start();
  if (listen) record->metrics = metrics_server_start(record->options->trace.path, listen, error);
  if (on_stall) record->hook = stall_hook_new(on_stall);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return !listen || record->metrics;
}

static void say_what_was_written(const struct recorder_options *options,
                                 const struct recorder_result *result) {
  const char *path = options->trace.path;
  g_autofree char *quoted = strpbrk(path, " '\"$&;()*?<>|\\") ? g_shell_quote(path) : g_strdup(path);
  if (result->loops) {
    messages_say("wrote %s; see 'loopscope report %s' or 'loopscope view %s'", path, quoted, quoted);
  } else {
    messages_say("wrote %s, but no event loop ran%s", path,
                 result->exit_status ? ""
                 : options->command
                     ? "; a static or setuid program takes no preloaded library, so attach to it with -p"
                     : "; 'loopscope ps' lists the processes that have one");
  }
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_recording) request = {0};
  g_autofree char *listen = NULL, *on_stall = NULL;
  const GOptionEntry entries[] = {
      {"listen", 0, 0, G_OPTION_ARG_FILENAME, &listen,
       "Serve metrics for Prometheus, on loopback unless an address is given", "[ADDRESS:]PORT"},
      {"on-stall", 0, 0, G_OPTION_ARG_FILENAME, &on_stall,
       "Run a shell command for each stall, with it as JSON on standard input", "COMMAND"},
      {0}};
  if (!recording_parse(&request, command, entries, argc, argv, error)) return 0;
  if (!recording_has_target(&request))
    return fail_usage(error,
                      "there is nothing to record; give -p PID, --runtime NAME, --match REGEX or -- COMMAND");
  struct recorder_options *options = &request.options;
  g_autoptr(GDateTime) now = g_date_time_new_now_local();
  g_autofree char *default_path = g_date_time_format(now, "%Y%m%d-%H%M%S.loopscope");
  if (!options->trace.path) options->trace.path = default_path;
  g_autoptr(GHashTable) hooked = g_hash_table_new(NULL, NULL);
  struct record record = {.options = options, .hooked = hooked};
  options->context = &record;
  options->on_ready = on_ready;
  options->on_episode = on_episode;
  options->on_warning = on_warning;
  options->wraps = options->command != NULL;
  options->on_failure = on_failure;
  options->on_closing = close_readers;
  struct recorder_result result = {0};
  // Told here and not by main(), as standard error may be blocked or broken.
  g_autoptr(GError) failure = NULL;
  if (start_threads(&record, listen, on_stall, &failure)) recorder_run(options, &result, &failure);
  close_readers(&record);
  stall_hook_free(record.hook);
  if (!failure) say_what_was_written(options, &result);
  if (failure && !record.told_of_failure) messages_say("%s", failure->message);
  messages_finish();
  return result.exit_status || !failure ? result.exit_status : command_exit_status(failure);
}

const struct command record_command = {
    .name = "record",
    .arguments = "[OPTION...] -p PID | --runtime NAME | --match REGEX | -- COMMAND...",
    .summary = "Record a trace with no screen, and print a line for each stall",
    .examples =
        "  loopscope record -o app.loopscope -- node server.js\n"
        "  loopscope record -d 30s -p 4121\n"
        "  sudo loopscope record --runtime node --keep 15m --listen 9464\n",
    .run = run,
};
