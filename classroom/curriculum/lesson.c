#include "classroom/curriculum/lesson.h"

#include <string.h>
#include <unistd.h>

#include "classroom/curriculum/facts.h"
#include "classroom/embedded.h"
#include "collector/record/launch/invoker.h"
#include "viewer/text.h"

#define LESSON_LIMIT_NS (60 * NS_PER_S)

// A lesson's later runs are kept beside the first, as NAME-2.loopscope and so on.
static char *trace_path_of_run(const char *path, size_t number) {
  if (!path || number == 1) return g_strdup(path);
  const char *suffix = strrchr(path, '.');
  if (!suffix || strchr(suffix, '/')) suffix = "";
  return g_strdup_printf("%.*s-%zu%s", (int)(strlen(path) - strlen(suffix)), path, number, suffix);
}

static bool write_files(const char *folder, GError **error) {
  // Without this, a package.json above the scratch folder could make ES modules of the scripts.
  g_autofree char *manifest = g_build_filename(folder, "package.json", NULL);
  invoker_own_files(true);
  bool written = embedded_folder_write("lessons", folder, error) &&
                 g_file_set_contents_full(manifest, "{}", -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
  invoker_own_files(false);
  return written;
}

struct playback *lesson_run_program(const struct lesson_run *run, struct run_options options,
                                    GError **error) {
  g_autofree char *script = g_build_filename(options.folder, run->program, NULL);
  g_autofree char *client = g_build_filename(options.folder, run->client, NULL);
  char *client_command[] = {"node", client, NULL};
  options.script = lesson_run_is_native(run) ? NULL : script;
  options.c_lesson = run->program;
  options.arguments = (char *[]){(char *)run->argument, NULL};
  // What a lesson says of the pool must not hang on the student's own settings.
  options.environment =
      (char *[]){run->variable ? (char *)run->variable : "UV_THREADPOOL_SIZE=4", "UV_USE_IO_URING=0", NULL};
  options.client = run->client ? client_command : NULL;
  if (isatty(STDERR_FILENO)) fprintf(stderr, "Running %s...\n", run->program);
  return run_capture(&options, error);
}

static bool check_ending(const struct lesson_run *run, const struct playback *playback, GError **error) {
  const struct step *last = playback_step(playback, playback->count - 1);
  if (last->queue == QUEUE_EXIT || last->queue == QUEUE_SERVED) return true;
  g_autofree char *output = text_safe(last->output);
  return fail(error, "the lesson's %s did not finish: %s%s%.200s", run->program, last->name,
              *output ? " It said: " : "", output);
}

bool lesson_prepare(const struct lesson *lesson, struct run_options options, struct show *show,
                    GError **error) {
  *show = (struct show){g_strdup_printf("Lesson %d. %s", (int)(lesson - lessons) + 1, lesson->title),
                        g_strdup(lesson->question), g_strdup(lesson->moral), .timelines = lesson->timelines};
  if (!write_files(options.folder, error)) return false;
  const char *first_path = options.trace_path;
  options.limit_ns = LESSON_LIMIT_NS;
  for (const struct lesson_run *run = lesson->runs; run < lesson->runs + SHOW_MAX_RUNS && run->label; run++) {
    if (!lesson_run_is_native(run) && !run_has_node()) {
      show->note = "The runs in JavaScript were left out, as Node is not on your PATH; " RUN_GET_NODE ".";
      continue;
    }
    g_autofree char *trace_path = trace_path_of_run(first_path, show->run_count + 1);
    options.trace_path = trace_path;
    struct playback *playback = lesson_run_program(run, options, error);
    if (!playback) return false;
    show->runs[show->run_count++] =
        (struct show_run){run->label, playback, facts_fill(run->explanation, playback)};
    if (!check_ending(run, playback, error)) return false;
  }
  if (show->run_count) return true;
  return fail(error,
              "lesson '%s' needs Node, which is not on your PATH; " RUN_GET_NODE ", or try a lesson in C",
              lesson->name);
}
