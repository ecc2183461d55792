// From the name of a lesson, a script or a kept trace to its show.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "classroom/classroom.h"
#include "classroom/curriculum/lesson.h"
#include "viewer/text.h"

void classroom_list_lessons(FILE *stream) {
  fputs("Lessons. Each runs a short real program; start one with 'loopscope learn NAME' or its number.\n\n",
        stream);
  for (size_t i = 0; i < lesson_count; i++)
    fprintf(stream, "  %2zu  %-12s %s\n", i + 1, lessons[i].name, lessons[i].title);
  fputs("\nTo step through a script of your own: loopscope learn script.js\n", stream);
  if (!run_has_node())
    fputs("Node is not on your PATH, so only the lessons in C will run; " RUN_GET_NODE ".\n", stream);
}

static bool prepare_script(const struct classroom_options *options, struct run_options run, struct show *show,
                           GError **error) {
  const char *path = options->subject;
  if (access(path, R_OK) != 0)
    return fail_usage(
        error, "'%s' is not a lesson, and cannot be read as a script: %s; see 'loopscope learn --list'", path,
        g_strerror(errno));
  if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
    return fail_usage(error, "'%s' is not a plain file; name the script itself", path);
  if (!run_has_node())
    return fail(error,
                "cannot run %s: Node is not on your PATH; " RUN_GET_NODE ". The lessons in C run without it",
                path);
  char *client_command[] = {"sh", "-c", (char *)options->client, NULL};
  run.script = path;
  run.arguments = options->arguments;
  run.client = options->client ? client_command : NULL;
  run.limit_ns = options->limit_ns ? options->limit_ns : RUN_DEFAULT_LIMIT_NS;
  if (isatty(STDERR_FILENO))
    fprintf(stderr, "Running the script for up to %s; Ctrl-C stops it sooner...\n",
            format_duration(run.limit_ns).text);
  struct playback *playback = run_capture(&run, error);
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

bool classroom_prepare(const struct classroom_options *options, struct show *show, GError **error) {
  *show = (struct show){0};
  const struct lesson *lesson = lesson_find(options->subject);
  bool trace = !lesson && is_trace(options->subject);
  if ((lesson || trace) &&
      (*options->arguments || options->client || options->limit_ns || (trace && options->trace_path)))
    return fail_usage(error, "'%s' is no script, so it takes no arguments, --client%s or --duration",
                      options->subject, trace ? ", --output" : "");
  struct run_options run = {options->folder, .trace_path = options->trace_path, .force = options->force};
  bool prepared = lesson  ? lesson_prepare(lesson, run, show, error)
                  : trace ? show_open(show, options->subject, error)
                          : prepare_script(options, run, show, error);
  show->editable = !trace;
  show->lines = options->lines;
  show->hiding = options->hiding;
  return prepared;
}
