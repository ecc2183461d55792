#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "classroom/curriculum.h"
#include "classroom/facts.h"
#include "classroom/files.h"
#include "classroom/run.h"
#include "cli/command.h"
#include "cli/scratch.h"
#include "collector/record/launch/invoker.h"
#include "viewer/screen/terminal/terminal.h"
#include "viewer/text.h"

#define GET_NODE "install Node 18 or later ('sudo apt install nodejs', or from https://nodejs.org)"
#define DEFAULT_LIMIT_NS (10 * NS_PER_S)
#define LESSON_LIMIT_NS (60 * NS_PER_S)

struct options {
  gboolean list, print, html, json, predict, force;
  char *output, *client, *duration, *play;
};

static bool have_node(void) {
  g_autofree char *path = g_find_program_in_path("node");
  return path != NULL;
}

static void list_lessons(void) {
  puts("Lessons. Each runs a short real program; start one with 'loopscope learn NAME' or its number.\n");
  for (size_t i = 0; i < lesson_count; i++)
    printf("  %2zu  %-12s %s\n", i + 1, lessons[i].name, lessons[i].title);
  puts("\nTo step through a script of your own: loopscope learn script.js");
  if (!have_node()) puts("Node is not on your PATH, so only the lessons in C will run; " GET_NODE ".");
}

// A lesson's later runs are kept beside the first, as NAME-2.loopscope and so on.
static char *trace_path_of_run(const char *path, size_t number) {
  if (!path || number == 1) return g_strdup(path);
  const char *suffix = strrchr(path, '.');
  if (!suffix || strchr(suffix, '/')) suffix = "";
  return g_strdup_printf("%.*s-%zu%s", (int)(strlen(path) - strlen(suffix)), path, number, suffix);
}

static bool write_lesson_files(const struct lesson *lesson, const struct lesson_run *run, const char *folder,
                               GError **error) {
  const char *names[] = {run->program, run->client, lesson->modules[0], lesson->modules[1]};
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autofree char *path = names[i] ? learn_file_write(names[i], folder, error) : NULL;
    if (names[i] && !path) return false;
  }
  // Otherwise a package.json above the scratch folder could make ES modules of the scripts.
  g_autofree char *manifest = g_build_filename(folder, "package.json", NULL);
  return g_file_set_contents_full(manifest, "{}", -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

static struct playback *run_lesson_program(const struct lesson *lesson, const struct lesson_run *run,
                                           struct learn_run job, GError **error) {
  g_autofree char *folder = scratch_folder_new(error);
  if (!folder) return NULL;
  g_autofree char *script = g_build_filename(folder, run->program, NULL);
  g_autofree char *client = g_build_filename(folder, run->client, NULL);
  char *client_command[] = {"node", client, NULL};
  job.folder = folder;
  job.script = lesson_run_is_native(run) ? NULL : script;
  job.c_lesson = run->program;
  job.arguments = (char *[]){(char *)run->argument, NULL};
  // What a lesson says of the pool must not hang on the student's own settings.
  job.environment =
      (char *[]){run->variable ? (char *)run->variable : "UV_THREADPOOL_SIZE=4", "UV_USE_IO_URING=0", NULL};
  job.client = run->client ? client_command : NULL;
  invoker_own_files(true);
  bool written = write_lesson_files(lesson, run, folder, error);
  invoker_own_files(false);
  struct playback *playback = written ? learn_run(&job, error) : NULL;
  scratch_folder_remove(folder);
  return playback;
}

static bool check_ending(const struct lesson_run *run, const struct playback *playback, GError **error) {
  const struct step *last = playback_step(playback, playback->count - 1);
  if (last->queue == QUEUE_EXIT || last->queue == QUEUE_SERVED) return true;
  g_autofree char *output = text_safe(last->output);
  return fail(error, "the lesson's %s did not finish: %s%s%.200s", run->program, last->name,
              *output ? " It said: " : "", output);
}

static bool run_lesson(const struct lesson *lesson, const struct options *options, struct show *show,
                       GError **error) {
  *show = (struct show){g_strdup_printf("Lesson %d. %s", (int)(lesson - lessons) + 1, lesson->title),
                        lesson->question, lesson->moral, .timelines = lesson->timelines};
  for (const struct lesson_run *run = lesson->runs; run < lesson->runs + SHOW_MAX_RUNS && run->label; run++) {
    if (!lesson_run_is_native(run) && !have_node()) {
      show->note = "The runs in JavaScript were left out, as Node is not on your PATH; " GET_NODE ".";
      continue;
    }
    if (isatty(STDERR_FILENO)) fprintf(stderr, "Running %s...\n", run->program);
    g_autofree char *trace_path = trace_path_of_run(options->output, show->run_count + 1);
    struct learn_run job = {.trace_path = trace_path, .force = options->force, .limit_ns = LESSON_LIMIT_NS};
    struct playback *playback = run_lesson_program(lesson, run, job, error);
    if (!playback) return false;
    show->runs[show->run_count++] =
        (struct show_run){run->label, playback, facts_fill(run->explanation, playback)};
    if (!check_ending(run, playback, error)) return false;
  }
  if (show->run_count) return true;
  return fail(error, "lesson '%s' needs Node, which is not on your PATH; " GET_NODE ", or try a lesson in C",
              lesson->name);
}

static bool parse_positive(const char *option, const char *text, int64_t *ns, GError **error) {
  if (!text) return true;
  if (parse_duration(text, ns, error) && (*ns > 0 || fail_usage(error, "give a time above zero")))
    return true;
  g_prefix_error(error, "%s: ", option);
  return false;
}

static bool run_script(char **operands, const struct options *options, struct show *show, GError **error) {
  struct learn_run job = {.script = operands[0],
                          .arguments = operands + 1,
                          .trace_path = options->output,
                          .force = options->force,
                          .limit_ns = DEFAULT_LIMIT_NS};
  char *client_command[] = {"sh", "-c", options->client, NULL};
  if (options->client) job.client = client_command;
  if (!parse_positive("--duration", options->duration, &job.limit_ns, error)) return false;
  if (!have_node())
    return fail(error,
                "cannot run %s: Node is not on your PATH; " GET_NODE ". The lessons in C run without it",
                job.script);
  g_autofree char *folder = scratch_folder_new(error);
  if (!(job.folder = folder)) return false;
  if (isatty(STDERR_FILENO))
    fprintf(stderr, "Running the script for up to %s; Ctrl-C stops it sooner...\n",
            format_duration(job.limit_ns).text);
  struct playback *playback = learn_run(&job, error);
  scratch_folder_remove(folder);
  if (playback) show_of_playback(show, playback);
  return playback != NULL;
}

static bool is_trace(const char *path) {
  static const char magic[] = "SQLite format 3";
  g_autoptr(GMappedFile) file =
      g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, false, NULL) : NULL;
  return file && g_mapped_file_get_length(file) >= sizeof magic &&
         memcmp(g_mapped_file_get_contents(file), magic, sizeof magic) == 0;
}

static bool prepare_show(char **operands, const struct options *options, struct show *show, GError **error) {
  const char *name = operands[0];
  const struct lesson *lesson = lesson_find(name);
  bool trace = !lesson && is_trace(name);
  if ((lesson || trace) &&
      (operands[1] || options->client || options->duration || (trace && options->output)))
    return fail_usage(error, "'%s' is no script, so it takes no arguments, --client%s or --duration", name,
                      trace ? ", --output" : "");
  if (lesson) return run_lesson(lesson, options, show, error);
  if (trace) return show_open(show, name, error);
  if (access(name, R_OK) != 0)
    return fail_usage(
        error, "'%s' is not a lesson, and cannot be read as a script: %s; see 'loopscope learn --list'", name,
        g_strerror(errno));
  if (!g_file_test(name, G_FILE_TEST_IS_REGULAR))
    return fail_usage(error, "'%s' is not a plain file; name the script itself", name);
  return run_script(operands, options, show, error);
}

static bool learn(char **operands, const struct options *options, GError **error) {
  if (options->print + options->html + options->json > 1)
    return fail_usage(error, "give only one of --print, --html and --json");
  void (*write_show)(const struct show *, FILE *) = options->print  ? show_print
                                                    : options->html ? show_write_html
                                                    : options->json ? show_write_json
                                                                    : NULL;
  struct stepper_options stepper = {.predict = options->predict};
  if (!parse_positive("--play", options->play, &stepper.pace_ns, error)) return false;
  if (!write_show && !terminal_check("use --print or --html to write the steps out", error)) return false;
  struct show show = {0};
  bool ok = prepare_show(operands, options, &show, error);
  if (ok && write_show) {
    write_show(&show, stdout);
    ok = (fflush(stdout) == 0 && !ferror(stdout)) ||
         fail(error, "cannot write the steps: %s", g_strerror(errno));
  } else if (ok) {
    ok = show_play(&show, stepper, error);
  }
  if (ok && options->output)
    fprintf(stderr, "To step through it again: loopscope view %s\n", options->output);
  show_clear(&show);
  return ok;
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  struct options options = {0};
  const GOptionEntry entries[] = {
      {"list", 'l', 0, G_OPTION_ARG_NONE, &options.list, "List the lessons", NULL},
      {"predict", 0, 0, G_OPTION_ARG_NONE, &options.predict, "Ask which callback runs next before showing it",
       NULL},
      {"play", 0, 0, G_OPTION_ARG_FILENAME, &options.play, "Play by itself, with this long for each step",
       "TIME"},
      {"print", 0, 0, G_OPTION_ARG_NONE, &options.print, "Write the steps as text", NULL},
      {"html", 0, 0, G_OPTION_ARG_NONE, &options.html, "Write the steps as one offline web page", NULL},
      {"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Write the steps as JSON", NULL},
      {"client", 0, 0, G_OPTION_ARG_FILENAME, &options.client,
       "Run this once the script listens, with its port in $PORT", "COMMAND"},
      {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &options.duration, "Stop the script after this long (10s)",
       "TIME"},
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "Keep the trace, for 'loopscope view'",
       "FILE"},
      {"force", 0, 0, G_OPTION_ARG_NONE, &options.force, "Replace that file if it exists", NULL},
      {0},
  };
  if (command_parse(command, entries, &argc, &argv, error)) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int i = 1, dashes = 0; i < argc; i++)
      if (strcmp(argv[i], "--") != 0 || dashes++) g_strv_builder_add(builder, argv[i]);
    g_auto(GStrv) operands = g_strv_builder_end(builder);
    if (options.list || !operands[0])
      list_lessons();
    else
      learn(operands, &options, error);
  }
  g_free(options.output);
  g_free(options.client);
  g_free(options.duration);
  g_free(options.play);
  return 0;
}

const struct command learn_command = {
    "learn",
    "[LESSON | SCRIPT [-- ARGUMENT...] | TRACE]",
    "Step through a real event loop, one callback at a time",
    "  loopscope learn\n"
    "  loopscope learn order\n"
    "  loopscope learn --predict script.js\n"
    "  loopscope learn --client 'curl -s localhost:$PORT' server.js\n"
    "  loopscope learn --html script.js > steps.html\n",
    run,
};
