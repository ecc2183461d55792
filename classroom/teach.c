// A class on the terminal: the list of lessons, the stepper, and the programs that take its place for a
// while.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "classroom/classroom.h"
#include "classroom/curriculum/lesson.h"
#include "collector/record/launch/invoker.h"
#include "viewer/screen/picker.h"

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };  // as a shell reports them

static void set_up_child(G_GNUC_UNUSED void *data) {
  signal(SIGINT, SIG_DFL);
  if (!invoker_become()) _exit(CANNOT_RUN);
}

// It has the terminal until it ends, Ctrl-C included.
static bool run_in_foreground(const char *const *command, int *status, GError **error) {
  g_auto(GStrv) environment = invoker_environment(g_get_environ());
  void (*before)(int) = signal(SIGINT, SIG_IGN);
  bool ran =
      g_spawn_sync(NULL, (char **)command, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN,
                   set_up_child, NULL, NULL, NULL, status, error);
  signal(SIGINT, before);
  *status = ran && WIFEXITED(*status) ? WEXITSTATUS(*status) : 0;
  return ran;
}

static bool edit(const char *script, GError **error) {
  g_autofree char *path = g_canonicalize_filename(script, NULL);
  // A shell reads the setting, which may have options in it.
  const char *command[] = {"/bin/sh", "-c", "eval \"${EDITOR:-${VISUAL:-vi}}\" '\"$1\"'", "sh", path, NULL};
  int status;
  if (!run_in_foreground(command, &status, error)) return false;
  return (status != CANNOT_RUN && status != NOT_FOUND) ||
         fail(error, "cannot start an editor for %s; name one in EDITOR, such as EDITOR=nano", script);
}

static bool watch_in_top(const struct lesson *lesson, const char *folder, GError **error) {
  g_autofree char *self = g_file_read_link("/proc/self/exe", error),
                  *script = g_build_filename(folder, lesson->live, NULL);
  int status;
  return self &&
         run_in_foreground((const char *[]){self, "top", "--", "node", script, NULL}, &status, error) &&
         (!status || fail(error, "'loopscope top' could not show the lesson's server"));
}

static bool edit_script(const struct classroom_options *options, struct show *show, GError **error) {
  struct classroom_options again = *options;
  again.force = true;  // the trace there is that of the run before
  show_clear(show);
  return edit(options->subject, error) && classroom_prepare(&again, show, error);
}

// It is then shown as any script is, since what the lesson says of it may no longer hold.
static bool edit_lesson(const struct classroom_options *options, const struct lesson_run *run,
                        struct show *show, GError **error) {
  g_autofree char *script = g_build_filename(options->folder, run->program, NULL);
  struct run_options again = {options->folder, .limit_ns = RUN_DEFAULT_LIMIT_NS};
  struct playback *playback = edit(script, error) ? lesson_run_program(run, again, error) : NULL;
  if (!playback) return false;
  show_clear(show);
  show_of_playback(show, playback);
  show->editable = true;
  show->lines = options->lines;
  show->hiding = options->hiding;
  return true;
}

static bool teach_subject(const struct classroom_options *options, struct stepper_options stepper,
                          GError **error) {
  const struct lesson *lesson = lesson_find(options->subject);
  const struct lesson_run *edited = NULL;
  struct wish wish;
  struct show show;
  stepper.wish = &wish;
  bool ok = classroom_prepare(options, &show, error);
  while (ok) {
    wish = (struct wish){WISH_NONE, 0};
    stepper.can_top = lesson && lesson->live;
    ok = show_play(&show, stepper, error);
    if (!ok || wish.kind == WISH_NONE) break;
    if (lesson && wish.kind != WISH_TOP && !edited) edited = &lesson->runs[wish.run];
    ok = !lesson                 ? edit_script(options, &show, error)
         : wish.kind == WISH_TOP ? watch_in_top(lesson, options->folder, error)
                                 : edit_lesson(options, edited, &show, error);
  }
  show_clear(&show);
  return ok;
}

// *lesson is NULL if the class left without choosing.
static bool pick_lesson(const struct lesson **lesson, GError **error) {
  g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
  for (size_t i = 0; i < lesson_count; i++) {
    g_autofree char *number = g_strdup_printf("%2zu", i + 1);
    g_ptr_array_add(rows,
                    g_strdupv((char *[]){number, (char *)lessons[i].name, (char *)lessons[i].title, NULL}));
  }
  static const char *const header[] = {"NO", "NAME", "LESSON", NULL};
  struct picker_options picker = {"Choose a lesson, or run 'loopscope learn script.js' on your own", header,
                                  rows};
  int choice = -1;
  bool ok = picker_run(&picker, &choice, error);
  *lesson = ok && choice >= 0 ? &lessons[choice] : NULL;
  return ok;
}

bool classroom_teach(const struct classroom_options *options, struct stepper_options stepper,
                     GError **error) {
  if (options->subject) return teach_subject(options, stepper, error);
  const struct lesson *lesson;
  if (!pick_lesson(&lesson, error)) return false;
  if (!lesson) return true;
  struct classroom_options picked = *options;
  picked.subject = lesson->name;
  return teach_subject(&picked, stepper, error);
}
