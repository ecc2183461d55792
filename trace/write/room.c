// How much more a trace may grow before it harms its neighbours.
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "trace/format/file.h"
#include "trace/write/internal.h"

// What is left for others: a twentieth of the whole, within these bounds.
static int64_t reserve_of(int64_t total_bytes) {
  return CLAMP(total_bytes / 20, 512 << 10, 64 << 20);
}

static const struct memory_controller {
  const char *line, *root, *limit, *anonymous, *shared;
} controllers[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "anon ", "shmem "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", "total_shmem "},
};

// The number after `key` at the start of a line, or 0.
static int64_t read_figure(const char *folder, const char *name, const char *key) {
  g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
  if (!g_file_get_contents(path, &text, NULL, NULL)) return 0;
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  for (char **line = lines; *line; line++)
    if (g_str_has_prefix(*line, key)) return g_ascii_strtoll(*line + strlen(key), NULL, 10);
  return 0;
}

// The page cache does not count, since the kernel takes it back.
static bool group_has_room(const struct memory_controller *controller, const char *folder, int64_t bytes) {
  int64_t limit = read_figure(folder, controller->limit, "");
  if (limit > 0 && read_figure(folder, "memory.stat", controller->anonymous) +
                           read_figure(folder, "memory.stat", controller->shared) + bytes >
                       limit - 4 * reserve_of(limit))
    return false;
  g_autofree char *parent = g_path_get_dirname(folder);
  return !g_str_has_prefix(parent, controller->root) || group_has_room(controller, parent, bytes);
}

static bool memory_has_room(int64_t bytes) {
  g_autofree char *groups = NULL;
  if (!g_file_get_contents("/proc/self/cgroup", &groups, NULL, NULL)) return true;
  for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++) {
    g_autofree char *pattern = g_strconcat(controllers[i].line, "/", NULL);
    const char *line = strstr(groups, pattern), *group = line ? line + strlen(pattern) : NULL;
    if (!group) continue;
    g_autofree char *folder =
        g_strdup_printf("%s/%.*s", controllers[i].root, (int)strcspn(group, "\n"), group);
    if (!group_has_room(&controllers[i], folder, bytes)) return false;
  }
  return true;
}

// Passing RLIMIT_FSIZE would kill us with SIGXFSZ.
static bool size_limit_has_room(const char *path, int64_t bytes) {
  struct rlimit limit;
  struct stat status = {0};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur > INT64_MAX) return true;
  if (bytes > 0) stat(path, &status);
  return status.st_size + bytes + reserve_of((int64_t)limit.rlim_cur) < (int64_t)limit.rlim_cur;
}

bool room_check(const char *path, int64_t bytes, GError **error) {
  g_autofree char *folder = g_path_get_dirname(path);
  struct statfs disk;
  if (statfs(folder, &disk) != 0) return true;  // writing will say what is wrong
  int64_t free_bytes = (int64_t)disk.f_bavail * disk.f_bsize,
          total_bytes = (int64_t)disk.f_blocks * disk.f_bsize;
  const char *reason = NULL;
  if (total_bytes > 0 && free_bytes - bytes < reserve_of(total_bytes))
    reason = "its disk is nearly full";
  else if (disk.f_type == TMPFS_MAGIC && !memory_has_room(bytes))
    reason = "it is on tmpfs, and the cgroup's memory is nearly full";
  else if (!size_limit_has_room(path, bytes))
    reason = "it is near the limit on file size (ulimit -f)";
  return !reason ||
         fail(error, "no room for %s: %s; record elsewhere, or bound it with --max-size", path, reason);
}
