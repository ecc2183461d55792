#include "collector/proc/proc_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

// Files are first located with O_PATH, since merely opening a device or FIFO has effects.
static int locate_in_root(int root, const char *path, uint64_t resolve) {
  struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                         .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve};
  return (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

// Closes `located`. An inode of 0 stands for any. Files in /proc are refused: /proc/self would be our own.
static int open_located(int located, uint64_t inode) {
  if (located < 0) return -1;
  struct stat file;
  struct statfs system;
  int fd = -1;
  if (fstat(located, &file) == 0 && S_ISREG(file.st_mode) && (!inode || file.st_ino == inode) &&
      fstatfs(located, &system) == 0 && system.f_type != PROC_SUPER_MAGIC) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", located);
    fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  }
  close(located);
  return fd;
}

int proc_files_open_mapped(int folder, const struct mapping *mapping) {
  g_autofree char *link = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
  int fd = open_located(openat(folder, link, O_PATH | O_CLOEXEC), 0);
  if (fd < 0) fd = open_located(openat(folder, "exe", O_PATH | O_CLOEXEC), mapping->inode);
  if (fd >= 0) return fd;
  int root = openat(folder, "root", O_PATH | O_CLOEXEC);
  if (root < 0) return -1;
  fd = open_located(locate_in_root(root, mapping->path, 0), mapping->inode);
  close(root);
  // The paths of a process that is only chrooted are shown from our own root.
  return fd >= 0 ? fd : open_located(open(mapping->path, O_PATH | O_CLOEXEC), mapping->inode);
}

struct request {
  int root;
  const char *path;
  uid_t user;
  gid_t group;
  GArray *groups;
  uint64_t capabilities;
  int fd;
};

static bool shares_user_namespace(int folder) {
  struct stat theirs, ours;
  return fstatat(folder, "ns/user", &theirs, 0) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
         theirs.st_ino == ours.st_ino;
}

static void append_numbers(GArray *numbers, const char *text) {
  for (char *end;; text = end) {
    gid_t number = (gid_t)strtoul(text, &end, 10);
    if (end == text) return;
    g_array_append_val(numbers, number);
  }
}

static bool read_identity(int folder, struct request *request) {
  int fd = openat(folder, "status", O_RDONLY | O_CLOEXEC);
  FILE *status = fd < 0 ? NULL : fdopen(fd, "r");
  if (!status) return false;
  char *line = NULL;
  int found = 0;
  for (size_t size = 0; getline(&line, &size, status) > 0;) {
    found += sscanf(line, "Uid: %*u %*u %*u %u", &request->user) == 1;
    found += sscanf(line, "Gid: %*u %*u %*u %u", &request->group) == 1;
    found += sscanf(line, "CapEff: %" SCNx64, &request->capabilities) == 1;
    if (g_str_has_prefix(line, "Groups:")) append_numbers(request->groups, line + strlen("Groups:"));
  }
  free(line);
  fclose(status);
  if (!shares_user_namespace(folder)) request->capabilities = 0;
  return found == 3;
}

static bool has_groups(const GArray *groups) {
  g_autofree gid_t *ours = g_new(gid_t, groups->len + 1);
  return getgroups((int)groups->len + 1, ours) == (int)groups->len &&
         (groups->len == 0 || memcmp(ours, groups->data, groups->len * sizeof(gid_t)) == 0);
}

// These system calls change the calling thread alone, where libc's setgroups would change them all.
static bool become_user(const struct request *request) {
  bool grouped =
      has_groups(request->groups) || syscall(SYS_setgroups, request->groups->len, request->groups->data) == 0;
  setfsgid(request->group);
  setfsuid(request->user);
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[2] = {0};
  if (syscall(SYS_capget, &header, sets) != 0) return false;
  sets[0].effective &= (uint32_t)request->capabilities;
  sets[1].effective = 0;
  return syscall(SYS_capset, &header, sets) == 0 && grouped && (gid_t)setfsgid((gid_t)-1) == request->group &&
         (uid_t)setfsuid((uid_t)-1) == request->user;
}

static bool mode_allows(const struct request *request, const char *path, mode_t right) {
  int located = locate_in_root(request->root, path, RESOLVE_NO_SYMLINKS);
  if (located < 0) return false;
  struct stat file = {0};
  fstat(located, &file);
  close(located);
  bool member = file.st_gid == request->group;
  for (guint i = 0; i < request->groups->len; i++)
    member |= file.st_gid == g_array_index(request->groups, gid_t, i);
  return file.st_mode & (right << (file.st_uid == request->user ? 6 : member ? 3 : 0));
}

// Without the right to become the user, the modes of the file and of each folder above it must let it in.
static bool modes_allow(const struct request *request) {
  for (const char *slash = request->path; (slash = strchr(slash, '/')); slash++) {
    g_autofree char *folder = g_strndup(request->path, (size_t)(slash - request->path) + 1);
    if (!mode_allows(request, folder, S_IXOTH)) return false;
  }
  return mode_allows(request, request->path, S_IROTH);
}

static void *open_on_own_thread(void *data) {
  struct request *request = data;
  if (become_user(request))
    request->fd = open_located(locate_in_root(request->root, request->path, 0), 0);
  else if (modes_allow(request))
    request->fd = open_located(locate_in_root(request->root, request->path, RESOLVE_NO_SYMLINKS), 0);
  return NULL;
}

int proc_files_open_as_user(int folder, const char *path) {
  g_autoptr(GArray) groups = g_array_new(false, false, sizeof(gid_t));
  struct request request = {.path = path, .groups = groups, .fd = -1};
  if (strlen(path) >= PATH_MAX) return -1;
  request.root = openat(folder, "root", O_PATH | O_CLOEXEC);
  if (request.root < 0) return -1;
  // The borrowed identity ends with the thread, so there is nothing to restore.
  GThread *thread =
      read_identity(folder, &request) ? g_thread_try_new("open", open_on_own_thread, &request, NULL) : NULL;
  if (thread) g_thread_join(thread);
  close(request.root);
  return request.fd;
}
