// A scratch folder stands for a process's folder in /proc, with a root of its own.
#include "collector/proc/proc_files.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <unistd.h>

static char *folder;

static void make_process(void) {
  folder = g_dir_make_tmp("loopscope-files.XXXXXX", NULL);
  cr_assert_eq(chdir(folder), 0);
  cr_assert_eq(
      system("cat /proc/self/status >status && mkdir -p root/srv/v1 && echo outside >file && "
             "echo top >root/file && echo map >root/srv/v1/map && cd root/srv && ln -s v1 current && "
             "ln -s /srv/v1 absolute && ln -s ../../../file up && ln -s loop loop && mkfifo fifo"),
      0);
}

static void remove_process(void) {
  cr_assert_eq(system("rm -r status file root"), 0);
  rmdir(folder);
  g_free(folder);
}

static void check(const char *path, const char *expected) {
  char text[16] = "";
  int fd = proc_files_open_as_user(AT_FDCWD, path);
  if (fd >= 0) {
    cr_assert_gt(read(fd, text, sizeof text - 1), 0);
    close(fd);
  }
  cr_expect_str_eq(g_strchomp(text), expected, "%s gave '%s'", path, text);
}

Test(proc_files, links_and_dots_stay_inside_the_root, .init = make_process, .fini = remove_process) {
  check("/srv/./current//map", "map");
  check("/srv/absolute/../v1/map", "map");
  check("/../file", "top");
  check("/srv/up", "top");
  check("/srv/loop", "");
  check("/srv/fifo", "");
  check("/srv/v1", "");
  check("/srv/missing/../v1/map", "");
}
