#include "collector/proc/proc_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "trace/each.h"

enum { MOST_LINKS = 40 };

// The rights that a process has over files.
struct identity {
  uid_t user;
  gid_t group;
  GArray *groups;
  uint64_t capabilities;
};

// Judges as the kernel would. `right` is one of the bits for others. An access list could deny what the mode
// allows, so it leaves only the owner.
static bool mode_allows(const struct identity *identity, int located, mode_t right) {
  if (!identity || identity->capabilities & (1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH)) return true;
  struct stat file = {0};
  fstat(located, &file);
  if (file.st_uid == identity->user) return file.st_mode & right << 6;
  g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", located);
  if (getxattr(path, "system.posix_acl_access", NULL, 0) > 0) return false;
  bool member = file.st_gid == identity->group;
  EACH (gid_t, group, identity->groups) member |= file.st_gid == *group;
  return file.st_mode & right << (member ? 3 : 0);
}

static void close_element(void *fd) {
  close(*(int *)fd);
}

// Follows a path one name at a time, so that neither ".." nor a link leaves `root`. openat2 would do this,
// but systemd denies it to hardened services. With an identity, modes must let it in all the way. The file is
// only located, with O_PATH, since merely opening a device or FIFO has effects.
static int locate_in_root(int root, const char *path, const struct identity *identity) {
  g_autoptr(GArray) trail = g_array_new(false, false, sizeof(int));
  g_array_set_clear_func(trail, close_element);
  g_autoptr(GString) rest = g_string_new(path);
  for (int links = 0; links <= MOST_LINKS;) {
    int here = trail->len ? g_array_index(trail, int, trail->len - 1) : root;
    g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
    if (!mode_allows(identity, here, rest->len ? S_IXOTH : S_IROTH)) break;
    if (!rest->len) return fcntl(here, F_DUPFD_CLOEXEC, 0);
    g_autofree char *name = g_strndup(rest->str, strcspn(rest->str, "/"));
    g_string_erase(rest, 0, (gssize)strlen(name));
    if (g_str_equal(name, "..") && trail->len) g_array_set_size(trail, trail->len - 1);
    if (g_str_equal(name, "..") || g_str_equal(name, ".")) continue;
    int next = openat(here, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0) break;
    g_array_append_val(trail, next);
    char target[PATH_MAX];
    ssize_t length = readlinkat(next, "", target, sizeof target);
    if (length <= 0) continue;
    links++;
    g_string_prepend_len(rest, target, length);
    g_array_set_size(trail, target[0] == '/' ? 0 : trail->len - 1);
  }
  return -1;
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
  fd = open_located(locate_in_root(root, mapping->path, NULL), mapping->inode);
  close(root);
  // The paths of a process that is only chrooted are shown from our own root.
  return fd >= 0 ? fd : open_located(open(mapping->path, O_PATH | O_CLOEXEC), mapping->inode);
}

struct opening {
  int root;
  const char *path;
  struct identity identity;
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

static bool read_identity(int folder, struct identity *identity) {
  int fd = openat(folder, "status", O_RDONLY | O_CLOEXEC);
  FILE *status = fd < 0 ? NULL : fdopen(fd, "r");
  if (!status) return false;
  char *line = NULL;
  int found = 0;
  for (size_t size = 0; getline(&line, &size, status) > 0;) {
    found += sscanf(line, "Uid: %*u %*u %*u %u", &identity->user) == 1;
    found += sscanf(line, "Gid: %*u %*u %*u %u", &identity->group) == 1;
    found += sscanf(line, "CapEff: %" SCNx64, &identity->capabilities) == 1;
    if (g_str_has_prefix(line, "Groups:")) append_numbers(identity->groups, line + strlen("Groups:"));
  }
  free(line);
  fclose(status);
  if (!shares_user_namespace(folder)) identity->capabilities = 0;
  return found == 3;
}

static bool has_groups(const GArray *groups) {
  g_autofree gid_t *ours = g_new(gid_t, groups->len + 1);
  return getgroups((int)groups->len + 1, ours) == (int)groups->len &&
         (groups->len == 0 || memcmp(ours, groups->data, groups->len * sizeof(gid_t)) == 0);
}

// These system calls change the calling thread alone, where libc's setgroups would change them all.
static bool become_user(const struct identity *identity) {
  if (!has_groups(identity->groups) &&
      syscall(SYS_setgroups, identity->groups->len, identity->groups->data) != 0)
    return false;
  setfsgid(identity->group);
  setfsuid(identity->user);
  if ((gid_t)setfsgid((gid_t)-1) != identity->group || (uid_t)setfsuid((uid_t)-1) != identity->user)
    return false;
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[2] = {0};
  if (syscall(SYS_capget, &header, sets) != 0) return false;
  sets[0].effective &= (uint32_t)identity->capabilities;
  sets[1].effective = 0;
  return syscall(SYS_capset, &header, sets) == 0;
}

// A service may read every file, but not become the user. It then judges by the files' modes.
static void *open_on_own_thread(void *data) {
  struct opening *opening = data;
  const struct identity *to_judge = become_user(&opening->identity) ? NULL : &opening->identity;
  opening->fd = open_located(locate_in_root(opening->root, opening->path, to_judge), 0);
  return NULL;
}

int proc_files_open_as_user(int folder, const char *path) {
  g_autoptr(GArray) groups = g_array_new(false, false, sizeof(gid_t));
  struct opening opening = {.path = path, .identity.groups = groups, .fd = -1};
  if (strlen(path) >= PATH_MAX) return -1;
  opening.root = openat(folder, "root", O_PATH | O_CLOEXEC);
  if (opening.root < 0) return -1;
  // The borrowed identity ends with the thread, so there is nothing to restore.
  GThread *thread = read_identity(folder, &opening.identity)
                        ? g_thread_try_new("open", open_on_own_thread, &opening, NULL)
                        : NULL;
  if (thread) g_thread_join(thread);
  close(opening.root);
  return opening.fd;
}
