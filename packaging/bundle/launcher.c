// The bundle's `loopscope`. It is static, and starts the real program through the loader and libraries in
// lib/ beside it, so it needs nothing of the filesystem around it, not even a shell.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOADER_ARGUMENTS = 4, NAME_ROOM = 64 };

int main(int argc, char **argv) {
  char folder[PATH_MAX];
  if (!realpath("/proc/self/exe", folder)) {
    fprintf(stderr, "loopscope: cannot read /proc/self/exe: %s; mount /proc\n", strerror(errno));
    return 1;
  }
  *strrchr(folder, '/') = '\0';
  char libraries[PATH_MAX + NAME_ROOM], loader[PATH_MAX + NAME_ROOM], program[PATH_MAX + NAME_ROOM],
      terminals[PATH_MAX + NAME_ROOM];
  snprintf(libraries, sizeof libraries, "%s/lib", folder);
  snprintf(loader, sizeof loader, "%s/lib/" LOADER, folder);
  snprintf(program, sizeof program, "%s/lib/loopscope", folder);
  snprintf(terminals, sizeof terminals, "%s/terminfo", folder);
  // A launched command would inherit this, so it is set only where there are no descriptions to override.
  if (access("/lib/terminfo", F_OK) && access("/usr/share/terminfo", F_OK) && access("/etc/terminfo", F_OK))
    setenv("TERMINFO_DIRS", terminals, 0);

  char *arguments[LOADER_ARGUMENTS + argc];
  memcpy(arguments, (char *[]){loader, "--library-path", libraries, program},
         LOADER_ARGUMENTS * sizeof *argv);
  memcpy(arguments + LOADER_ARGUMENTS, argv + 1, (size_t)argc * sizeof *argv);
  execv(loader, arguments);
  fprintf(stderr, "loopscope: cannot run %s: %s; unpack the whole bundle\n", loader, strerror(errno));
  return 1;
}
