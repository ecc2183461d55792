#include "cli/recording.h"

#include <math.h>

#include "collector/proc/secrets.h"
#include "viewer/text.h"

#define SHORTEST_THRESHOLD_NS NS_PER_MS

void recording_add_pid(struct recording_request *request, pid_t pid) {
  if (!request->pid_numbers) request->pid_numbers = g_array_new(FALSE, FALSE, sizeof(pid_t));
  g_array_append_val(request->pid_numbers, pid);
  request->options.pids = (const pid_t *)request->pid_numbers->data;
  request->options.pid_count = request->pid_numbers->len;
}

// As typed, or as pgrep and pidof print them.
static bool parse_pids(struct recording_request *request, const char *text, GError **error) {
  g_auto(GStrv) words = g_strsplit_set(text, ", \t\r\n", -1);
  size_t before = request->options.pid_count;
  for (char **word = words; *word; word++) {
    guint64 pid;
    if (!**word) continue;
    if (!g_ascii_string_to_unsigned(*word, 10, 1, G_MAXINT32, &pid, NULL))
      return fail_usage(
          error, "'%s' is not a pid; 'loopscope ps' lists them, and a command to launch goes after '--'",
          *word);
    recording_add_pid(request, (pid_t)pid);
  }
  return request->options.pid_count > before ||
         fail_usage(error, "-p was given no pid; 'loopscope ps' lists them");
}

static bool parse_amount(const char *option, const char *text,
                         bool (*parse)(const char *, int64_t *, GError **), int64_t least, int64_t *amount,
                         GError **error) {
  if (!text) return true;
  if (!parse(text, amount, error)) {
    g_prefix_error(error, "%s: ", option);
    return false;
  }
  return *amount >= least ||
         fail_usage(error, "%s: '%s' is too little; give at least %s", option, text,
                    parse == parse_size ? format_size(least).text : format_duration(least).text);
}

static bool parse_budget(const char *text, double *budget, GError **error) {
  if (!text) return true;
  *budget = INFINITY;
  if (g_ascii_strcasecmp(text, "off") != 0 && !parse_percent(text, budget, error)) {
    g_prefix_error(error, "--budget takes a share of a core, or 'off': ");
    return false;
  }
  if (*budget == 0) *budget = BUDGET_NO_UPROBES;
  return true;
}

static bool parse_runtimes(struct recording_request *request, GError **error) {
  static const char *const known[] = {"node", "python", NULL};
  g_autofree char *lower = g_ascii_strdown(request->runtime, -1);
  request->runtimes = g_strsplit(*lower ? lower : " ", ",", -1);
  request->options.runtimes = (const char *const *)request->runtimes;
  for (char **name = request->runtimes; *name; name++)
    if (!g_strv_contains(known, g_strstrip(*name)))
      return fail_usage(
          error, "--runtime: there is no '%s'; give node or python, or choose others with --match", *name);
  return true;
}

static bool parse_values(struct recording_request *request, GError **error) {
  struct recorder_options *options = &request->options;
  for (char **folder = request->source_maps; folder && *folder; folder++)
    if (!g_file_test(*folder, G_FILE_TEST_IS_DIR))
      return fail_usage(error, "--source-maps: '%s' is not a folder; give the one that holds the .map files",
                        *folder);
  options->source_map_folders = (const char *const *)request->source_maps;
  if (request->keep_arguments) secrets_keep_arguments();
  for (char **path = request->application; path && *path; path++)
    if (!**path)
      return fail_usage(error, "--application was given no path; name a file or folder of your own code");
  options->application = (const char *const *)request->application;
  if (request->runtime && !parse_runtimes(request, error)) return false;
  options->match = request->match ? request->match : request->runtime ? "" : NULL;
  options->trace.path = request->output;
  options->trace.force = request->force;
  options->always_ebpf = request->ebpf;
  return parse_amount("-d", request->duration, parse_duration, NS_PER_MS, &options->duration_ns, error) &&
         parse_amount("--threshold", request->threshold, parse_duration, SHORTEST_THRESHOLD_NS,
                      &options->threshold_ns, error) &&
         parse_amount("--keep", request->keep, parse_duration, NS_PER_S, &options->trace.keep_ns, error) &&
         parse_amount("--max-size", request->max_size, parse_size, 1, &options->trace.max_bytes, error) &&
         parse_budget(request->budget, &options->budget, error);
}

static void add_entries(GArray *all, const GOptionEntry *entries) {
  for (; entries && entries->long_name; entries++) g_array_append_vals(all, entries, 1);
}

bool recording_parse(struct recording_request *request, const struct command *command,
                     const GOptionEntry *more, int argc, char **argv, GError **error) {
  const GOptionEntry for_all[] = {{"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &request->pids,
                                   "Attach to these running processes and their descendants", "PID[,PID...]"},
                                  {"source-maps", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->source_maps,
                                   "Look for source maps here too", "DIR"},
                                  {"application", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->application,
                                   "Count the code in this file or folder as the application's own", "PATH"},
                                  KEEP_ARGUMENTS_OPTION(request->keep_arguments),
                                  {0}};
  const GOptionEntry for_traces[] = {
      {"runtime", 0, 0, G_OPTION_ARG_FILENAME, &request->runtime,
       "Attach to every process of node or python, now or later", "NAME[,NAME...]"},
      {"match", 0, 0, G_OPTION_ARG_FILENAME, &request->match,
       "Attach to every process whose command line matches, now or later", "REGEX"},
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output, "Write the trace to this file", "FILE"},
      {"force", 0, 0, G_OPTION_ARG_NONE, &request->force, "Replace the file if it exists", NULL},
      {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &request->duration, "End after this long, such as 30s",
       "TIME"},
      {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &request->threshold,
       "The shortest busy span that is a stall (50ms)", "TIME"},
      {"budget", 0, 0, G_OPTION_ARG_FILENAME, &request->budget,
       "What attaching may cost the machine, of one core (2%); 'off' probes everything", "SHARE"},
      {"ebpf", 0, 0, G_OPTION_ARG_NONE, &request->ebpf,
       "Attach with eBPF even to a process that has the library", NULL},
      {"keep", 0, 0, G_OPTION_ARG_FILENAME, &request->keep, "Drop what is older than this, such as 15m",
       "TIME"},
      {"max-size", 0, 0, G_OPTION_ARG_FILENAME, &request->max_size,
       "Drop the oldest to stay within this, such as 200M", "SIZE"},
      {0}};
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  add_entries(entries, for_all);
  add_entries(entries, request->options.instant ? NULL : for_traces);
  add_entries(entries, more);
  // What follows "--" is the command's, whatever it looks like.
  int own = 1;
  while (own < argc && strcmp(argv[own], "--") != 0) own++;
  char **launched = own < argc ? argv + own + 1 : NULL;
  if (!command_parse(command, (const GOptionEntry *)entries->data, &own, &argv, error)) return false;
  for (char **pids = request->pids; pids && *pids; pids++)
    if (!parse_pids(request, *pids, error)) return false;
  for (int index = 1; index < own; index++) {
    if (!request->pids)
      return fail_usage(error, "'%s' is no option; put a command to launch after '--', or a pid after -p",
                        argv[index]);
    if (!parse_pids(request, argv[index], error)) return false;
  }
  if (launched && (!*launched || request->options.instant))
    return fail_usage(error, "%s",
                      *launched ? "a dump is of a running process; give -p PID"
                                : "there is no command after '--'; try '-- node server.js'");
  if (launched && (request->pids || request->match || request->runtime))
    return fail_usage(error, "both a command and processes to attach to were given; choose one");
  request->options.command = launched;
  return parse_values(request, error);
}

bool recording_has_target(const struct recording_request *request) {
  return request->options.command || request->options.pid_count || request->options.match;
}

void recording_clear(struct recording_request *request) {
  char *texts[] = {request->match,  request->output, request->duration, request->threshold,
                   request->budget, request->keep,   request->max_size, request->runtime};
  for (size_t index = 0; index < G_N_ELEMENTS(texts); index++) g_free(texts[index]);
  g_strfreev(request->pids);
  g_strfreev(request->source_maps);
  g_strfreev(request->application);
  g_strfreev(request->runtimes);
  if (request->pid_numbers) g_array_unref(request->pid_numbers);
}
