#include "collector/proc/cgroup.h"

#include <fcntl.h>
#include <unistd.h>

#include "collector/proc/cgroup_folder.h"
#include "collector/proc/procfs.h"
#include "trace/model.h"

enum { SHORT_ID_LENGTH = 12, TEXT_SIZE = 4096 };
// Version 1 gives a huge number where there is no limit.
#define NO_LIMIT_BYTES (INT64_C(1) << 62)

struct cgroup {
  pid_t pid;
  char *membership;  // /proc/PID/cgroup, as it was when the folders were found
  struct cgroup_folder cpu, memory;
  struct cgroup_figures last, carried;  // `carried` makes the totals go on from those of earlier groups
};

// A file of the group that is `level` above the process's own: the number after `field`, or else its first.
static int64_t read_number(const struct cgroup_folder *folder, int level, const char *file,
                           const char *field) {
  g_autoptr(GString) path = g_string_new(file);
  while (level--) g_string_prepend(path, "../");
  char text[TEXT_SIZE];
  int fd = openat(folder->fd, path->str, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (fd < 0) return UNMEASURED;
  ssize_t length = read(fd, text, sizeof text - 1);
  close(fd);
  text[MAX(length, 0)] = 0;
  if (field) return procfs_last_number(text, field);
  return g_ascii_isdigit(text[0]) ? g_ascii_strtoll(text, NULL, 10) : UNMEASURED;
}

static struct cgroup_figures read_figures(const struct cgroup *cgroup) {
  struct cgroup_figures figures = {UNMEASURED, UNMEASURED, UNMEASURED};
  const struct cgroup_folder *cpu = &cgroup->cpu, *memory = &cgroup->memory;
  for (int level = 0; level < cpu->levels; level++) {
    int64_t time = read_number(cpu, level, "cpu.stat", cpu->unified ? "throttled_usec" : "throttled_time");
    if (time >= 0)
      figures.throttled_ns = MAX(figures.throttled_ns, 0) + time * (cpu->unified ? NS_PER_US : 1);
  }
  for (int level = 0; level < memory->levels; level++) {
    int64_t limit =
        read_number(memory, level, memory->unified ? "memory.max" : "memory.limit_in_bytes", NULL);
    if (limit >= 0 && limit < (figures.memory_limit_bytes < 0 ? NO_LIMIT_BYTES : figures.memory_limit_bytes))
      figures.memory_limit_bytes = limit;
    if (figures.oom_kills < 0)
      figures.oom_kills =
          read_number(memory, level, memory->unified ? "memory.events" : "memory.oom_control", "oom_kill");
  }
  return figures;
}

// Version 1 shows a process that is ending as being in the root group.
static bool is_running(pid_t pid) {
  g_autofree char *program = procfs_link("%d/exe", pid);
  return program != NULL;
}

// True if the process is in other groups than it was.
static bool follow_process(struct cgroup *cgroup) {
  char membership[TEXT_SIZE];
  if (procfs_read(membership, sizeof membership, "%d/cgroup", cgroup->pid) <= 0 ||
      g_strcmp0(membership, cgroup->membership) == 0 || (cgroup->membership && !is_running(cgroup->pid)))
    return false;
  g_free(cgroup->membership);
  cgroup->membership = g_strdup(membership);
  cgroup_folder_close(&cgroup->cpu);
  cgroup_folder_close(&cgroup->memory);
  cgroup->cpu = cgroup_folder_find(cgroup->pid, membership, "cpu");
  cgroup->memory = cgroup_folder_find(cgroup->pid, membership, "memory");
  return true;
}

struct cgroup *cgroup_open(pid_t pid) {
  struct cgroup *cgroup = g_new(struct cgroup, 1);
  *cgroup = (struct cgroup){.pid = pid, .last = {UNMEASURED, UNMEASURED, UNMEASURED}};
  follow_process(cgroup);
  return cgroup;
}

void cgroup_close(struct cgroup *cgroup) {
  if (!cgroup) return;
  cgroup_folder_close(&cgroup->cpu);
  cgroup_folder_close(&cgroup->memory);
  g_free(cgroup->membership);
  g_free(cgroup);
}

static int64_t carry_on(int64_t total, bool moved, int64_t *last, int64_t *carried) {
  if (total < 0) return UNMEASURED;
  if (*last >= 0 && (moved || total + *carried < *last)) *carried = *last - total;
  return *last = total + *carried;
}

struct cgroup_figures cgroup_read(struct cgroup *cgroup) {
  bool moved = follow_process(cgroup);
  struct cgroup_figures figures = read_figures(cgroup), *last = &cgroup->last, *carried = &cgroup->carried;
  figures.throttled_ns = carry_on(figures.throttled_ns, moved, &last->throttled_ns, &carried->throttled_ns);
  figures.oom_kills = carry_on(figures.oom_kills, moved, &last->oom_kills, &carried->oom_kills);
  return figures;
}

char *cgroup_container(pid_t pid) {
  char text[TEXT_SIZE];
  procfs_read(text, sizeof text, "%d/cgroup", pid);
  g_autoptr(GRegex) regex =
      g_regex_new("([0-9a-f]{64})(?:\\.scope)?(?:/container)?$", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  char *id = g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
  if (id) id[SHORT_ID_LENGTH] = 0;
  return id;
}
