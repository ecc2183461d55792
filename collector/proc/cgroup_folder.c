// The kernel names groups from the root of the reader's cgroup namespace, so from one pod another's group is
// "/../../pod/container", which lies outside our own mount. The machine's first process has a mount that
// holds every group, and a container has one that holds its own.
#include "collector/proc/cgroup_folder.h"

#include <fcntl.h>
#include <glib.h>
#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define UP "/.."

static bool lists(const char *list, const char *name) {
  g_auto(GStrv) names = g_strsplit(list, ",", -1);
  return g_strv_contains((const char *const *)names, name);
}

// A controller that version 1 has taken is not in version 2. The root is "".
static char *find_group(const char *membership, const char *controller, bool *unified) {
  g_auto(GStrv) lines = g_strsplit(membership, "\n", -1);
  char *group = NULL;
  for (char **line = lines; *line; line++) {
    g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
    if (g_strv_length(fields) < 3 || (*fields[1] ? !lists(fields[1], controller) : group != NULL)) continue;
    g_free(group);
    group = g_strdup(g_str_equal(fields[2], "/") ? "" : fields[2]);
    *unified = !*fields[1];
  }
  return group;
}

// What is left of a path after the folder that it begins with, or NULL if it does not.
static const char *after(const char *path, const char *folder) {
  size_t length = strlen(folder);
  return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/') ? path + length : NULL;
}

static int skip_ups(const char **path) {
  int count = 0;
  for (; after(*path, UP); count++) *path += strlen(UP);
  return count;
}

static bool holds_process(const char *folder, pid_t pid) {
  g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL), *text = NULL;
  if (!g_file_get_contents(path, &text, NULL, NULL)) return false;
  for (char *at = text; g_ascii_isdigit(*at); at += *at == '\n')
    if (strtol(at, &at, 10) == pid) return true;
  return false;
}

// The names between the mount's root and `rest` are hidden from us, but their number is not.
static char *search(const char *mount, int hidden, const char *rest, pid_t pid) {
  g_autoptr(GString) pattern = g_string_new(mount);
  while (hidden--) g_string_append(pattern, "/*");
  glob_t above = {0};
  char *folder = NULL;
  glob(pattern->str, GLOB_ONLYDIR | GLOB_NOSORT, NULL, &above);
  for (size_t index = 0; !folder && index < above.gl_pathc; index++) {
    folder = g_strconcat(above.gl_pathv[index], rest, NULL);
    if (!holds_process(folder, pid)) g_clear_pointer(&folder, g_free);
  }
  globfree(&above);
  return folder;
}

// `root` is the group at the top of the mount.
static bool open_in_mount(struct cgroup_folder *folder, const char *mount, const char *root,
                          const char *group, pid_t pid) {
  int hidden = skip_ups(&root) - skip_ups(&group);
  const char *rest = hidden == 0 ? after(group, root) : hidden > 0 && !*root ? group : NULL;
  struct statfs system;
  if (!rest || statfs(mount, &system) != 0 ||
      system.f_type != (folder->unified ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC))
    return false;
  g_autofree char *path = hidden ? search(mount, hidden, rest, pid) : g_strconcat(mount, rest, NULL);
  folder->fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
  if (folder->fd < 0) return false;
  folder->levels = 1 + hidden;
  for (; *rest; rest++) folder->levels += *rest == '/';
  return true;
}

static bool open_as_seen_by(struct cgroup_folder *folder, const char *viewer, const char *controller,
                            const char *group, pid_t pid) {
  enum { ROOT = 3, MOUNT_POINT, FIELDS };
  enum { TYPE, SOURCE, OPTIONS, SYSTEM_FIELDS };
  g_autofree char *list = g_strdup_printf("/proc/%s/mountinfo", viewer), *text = NULL;
  if (!g_file_get_contents(list, &text, NULL, NULL)) return false;
  for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
    const char *system = strstr(line, folder->unified ? " - cgroup2 " : " - cgroup ");
    if (!system) continue;
    g_auto(GStrv) fields = g_strsplit(line, " ", FIELDS + 1);
    g_auto(GStrv) system_fields = g_strsplit(system + strlen(" - "), " ", SYSTEM_FIELDS);
    if (g_strv_length(fields) < FIELDS || g_strv_length(system_fields) < SYSTEM_FIELDS ||
        (!folder->unified && !lists(system_fields[OPTIONS], controller)))
      continue;
    g_autofree char *root = g_strcompress(g_str_equal(fields[ROOT], "/") ? "" : fields[ROOT]),
                    *point = g_strcompress(fields[MOUNT_POINT]),
                    *mount = g_strdup_printf("/proc/%s/root%s", viewer, point);
    if (open_in_mount(folder, mount, root, group, pid)) return true;
  }
  return false;
}

struct cgroup_folder cgroup_folder_find(pid_t pid, const char *membership, const char *controller) {
  struct cgroup_folder folder = {0};
  g_autofree char *group = find_group(membership, controller, &folder.unified),
                  *itself = g_strdup_printf("%d", pid);
  // The widest view first, as a quota may be on the pod and not on its container.
  const char *viewers[] = {"1", "self", itself};
  for (size_t index = 0; group && index < G_N_ELEMENTS(viewers); index++)
    if (open_as_seen_by(&folder, viewers[index], controller, group, pid)) break;
  return folder;
}

void cgroup_folder_close(struct cgroup_folder *folder) {
  if (folder->levels) close(folder->fd);
  folder->levels = 0;
}
