#include "trace/format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool remove_companions(const char *path) {
  static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
  for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
    g_autofree char *companion = g_strconcat(path, suffixes[i], NULL);
    if (unlink(companion) != 0 && errno != ENOENT) return false;
  }
  return true;
}

void file_remove(const char *path) {
  unlink(path);
  remove_companions(path);
}

bool file_stat_log(const char *path, struct stat *status) {
  g_autofree char *log = g_strconcat(path, "-wal", NULL);
  return stat(log, status) == 0;
}

// Not the database: closing any descriptor of that would lift the locks that SQLite holds in this process.
static int open_log(const char *path, int mode) {
  g_autofree char *log = g_strconcat(path, "-wal", NULL);
  return open(log, mode | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

int file_lock_log(const char *path) {
  int descriptor = open_log(path, O_WRONLY);
  if (descriptor >= 0) fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1});
  return descriptor;
}

bool file_log_is_locked(const char *path) {
  struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
  int descriptor = open_log(path, O_RDONLY);
  if (descriptor < 0) return false;
  bool locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(descriptor);
  return locked;
}

static bool make_way(const char *path, bool force, GError **error) {
  struct stat status;
  if (lstat(path, &status) != 0) return true;
  if (S_ISLNK(status.st_mode))
    return fail(
        error, "cannot create %s: it is a symbolic link, which is never followed; choose another name", path);
  if (!S_ISREG(status.st_mode))
    return fail(error, "cannot create %s: it exists and is no ordinary file; choose another name", path);
  if (!force) return fail(error, "cannot create %s: it exists; choose another name, or add --force", path);
  return unlink(path) == 0 ||
         fail(error, "cannot replace %s: %s; choose another name", path, g_strerror(errno));
}

// A log left by an earlier trace of this name would be replayed into the new one, so it goes first.
static bool fill(const char *path, int descriptor, const void *bytes, size_t size) {
  if (!remove_companions(path)) return false;
  errno = ENOSPC;  // a short write sets none
  return size == 0 || write(descriptor, bytes, size) == (ssize_t)size;
}

char *file_create(const char *path, bool force, const void *bytes, size_t size, GError **error) {
  if (!make_way(path, force, error)) return NULL;
  g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
  g_autofree char *real_folder = realpath(folder, NULL);
  g_autofree char *absolute = real_folder ? g_build_filename(real_folder, name, NULL) : NULL;
  int descriptor = absolute ? open(absolute, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
  bool created = descriptor >= 0 && fill(absolute, descriptor, bytes, size);
  if (!created) (void)fail(error, "cannot create %s: %s; choose another place", path, g_strerror(errno));
  if (descriptor >= 0) close(descriptor);
  if (descriptor >= 0 && !created) unlink(absolute);
  return created ? g_steal_pointer(&absolute) : NULL;
}
