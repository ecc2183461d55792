#include "collector/proc/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/proc/secrets.h"
#include "trace/model.h"

enum {
  PATH_SIZE = 128,
  COMMAND_SIZE = 4096,
  MAX_DESCRIPTORS = 2048,
  MAX_THREADS = 65536,
  CHILDREN_SIZE = 65536
};

#define FORMAT_PATH(path, format)                            \
  char path[PATH_SIZE] = "/proc/";                           \
  va_list arguments;                                         \
  va_start(arguments, format);                               \
  g_vsnprintf(&(path)[6], PATH_SIZE - 6, format, arguments); \
  va_end(arguments)

ssize_t procfs_read(char *buffer, size_t size, const char *format, ...) {
  FORMAT_PATH(path, format);
  buffer[0] = 0;
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return -1;
  size_t length = 0;
  ssize_t got = 0;
  while (length + 1 < size && (got = read(fd, buffer + length, size - 1 - length)) > 0) length += (size_t)got;
  int cause = errno;
  close(fd);
  errno = cause;
  buffer[length] = 0;
  return got < 0 ? -1 : (ssize_t)length;
}

char *procfs_link(const char *format, ...) {
  FORMAT_PATH(path, format);
  return g_file_read_link(path, NULL);
}

GArray *procfs_list(size_t limit, const char *format, ...) {
  FORMAT_PATH(path, format);
  GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
  DIR *folder = opendir(path);
  for (const struct dirent *entry; folder && numbers->len < limit && (entry = readdir(folder));)
    if (g_ascii_isdigit(entry->d_name[0])) g_array_append_vals(numbers, &(int){atoi(entry->d_name)}, 1);
  if (folder) closedir(folder);
  return numbers;
}

const char *procfs_field(const char *text, const char *name) {
  size_t length = strlen(name);
  for (const char *line = text; line; line = strchr(line, '\n')) {
    line += *line == '\n';
    if (strncmp(line, name, length) == 0 && strchr(": ", line[length]))
      return line + length + strspn(line + length, ": \t");
  }
  return "";
}

int64_t procfs_last_number(const char *text, const char *name) {
  int64_t number = -1;
  for (char *at = (char *)procfs_field(text, name); g_ascii_isdigit(*at); at += strspn(at, " \t"))
    number = g_ascii_strtoll(at, &at, 10);
  return number;
}

bool procfs_stat(pid_t pid, struct procfs_stat *stat) {
  enum { STATE, PARENT, MAJOR_FAULTS = 9, USER_TIME = 11, SYSTEM_TIME, START_TIME = 19, RESIDENT = 21 };
  char text[1024];
  // The name before the fields may hold anything, a bracket too.
  const char *rest = procfs_read(text, sizeof text, "%d/stat", pid) > 0 ? strrchr(text, ')') : NULL;
  if (!rest || !rest[1]) return false;
  g_auto(GStrv) fields = g_strsplit(rest + 2, " ", RESIDENT + 2);
  if (g_strv_length(fields) <= RESIDENT) return false;
  *stat = (struct procfs_stat){fields[STATE][0],
                               atoi(fields[PARENT]),
                               atoll(fields[USER_TIME]) + atoll(fields[SYSTEM_TIME]),
                               atoll(fields[START_TIME]),
                               atoll(fields[MAJOR_FAULTS]),
                               atoll(fields[RESIDENT])};
  return true;
}

static GArray *add_children(GArray *children, pid_t pid, pid_t tid) {
  char text[CHILDREN_SIZE];
  procfs_read(text, sizeof text, "%d/task/%d/children", pid, tid);
  for (char *at = text; g_ascii_isdigit(*at); at += *at == ' ')
    g_array_append_vals(children, &(int){(int)strtol(at, &at, 10)}, 1);
  return children;
}

GArray *procfs_thread_children(pid_t pid, pid_t tid) {
  return add_children(g_array_new(FALSE, FALSE, sizeof(int)), pid, tid);
}

GArray *procfs_children(pid_t pid) {
  GArray *children = g_array_new(FALSE, FALSE, sizeof(int));
  g_autoptr(GArray) threads = procfs_list(MAX_THREADS, "%d/task", pid);
  for (guint index = 0; index < threads->len; index++)
    add_children(children, pid, g_array_index(threads, int, index));
  return children;
}

char **procfs_arguments(pid_t pid) {
  char text[COMMAND_SIZE];
  ssize_t length = procfs_read(text, sizeof text, "%d/cmdline", pid);
  g_autoptr(GStrvBuilder) words = g_strv_builder_new();
  for (const char *word = text; word < text + length; word += strlen(word) + 1)
    if (*word) g_strv_builder_add(words, word);
  return g_strv_builder_end(words);
}

char *procfs_command(pid_t pid) {
  g_auto(GStrv) words = procfs_arguments(pid);
  return secrets_masked_command(words);
}

GArray *procfs_find_descriptors(pid_t pid, const char *prefix, size_t limit) {
  GArray *descriptors = procfs_list(MAX_DESCRIPTORS, "%d/fd", pid);
  guint kept = 0;
  for (guint index = 0; index < descriptors->len && kept < limit; index++) {
    int fd = g_array_index(descriptors, int, index);
    g_autofree char *link = procfs_link("%d/fd/%d", pid, fd);
    if (link && g_str_has_prefix(link, prefix)) g_array_index(descriptors, int, kept++) = fd;
  }
  return g_array_set_size(descriptors, kept);
}

// From Linux 6.2 the folder's size is the count.
int64_t procfs_count_descriptors(pid_t pid) {
  g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
  struct stat folder;
  if (stat(path, &folder) == 0 && folder.st_size) return folder.st_size;
  g_autoptr(GArray) descriptors = procfs_list(G_MAXUINT, "%d/fd", pid);
  return descriptors->len ? (int64_t)descriptors->len : UNMEASURED;
}

int64_t procfs_descriptor_limit(pid_t pid) {
  char text[2048];
  procfs_read(text, sizeof text, "%d/limits", pid);
  const char *soft = procfs_field(text, "Max open files");
  return g_ascii_isdigit(*soft) ? g_ascii_strtoll(soft, NULL, 10) : UNMEASURED;
}

int64_t procfs_monotonic_offset(pid_t pid) {
  char text[256], *rest;
  procfs_read(text, sizeof text, "%d/timens_offsets", pid);
  int64_t seconds = g_ascii_strtoll(procfs_field(text, "monotonic"), &rest, 10);
  return seconds * NS_PER_S + g_ascii_strtoll(rest, NULL, 10);
}

bool procfs_shares_namespace(pid_t pid, const char *name) {
  g_autofree char *theirs = procfs_link("%d/ns/%s", pid, name), *ours = procfs_link("self/ns/%s", name);
  return g_strcmp0(theirs, ours) == 0;
}

bool procfs_is_thread_of(pid_t pid, pid_t tid) {
  return procfs_read((char[2]){0}, 2, "%d/task/%d/comm", pid, tid) >= 0;
}
