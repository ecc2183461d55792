#include "collector/proc/cgroup.h"

#include "collector/proc/procfs.h"
#include "trace/model.h"

enum { SHORT_ID_LENGTH = 12 };

static char *match_groups(pid_t pid, const char *pattern) {
  char text[4096];
  procfs_read(text, sizeof text, "%d/cgroup", pid);
  g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

int64_t cgroup_throttled_ns(pid_t pid) {
  static const struct {
    const char *pattern, *root, *field;
    int64_t unit_ns;
  } versions[] = {{"^\\d+:(?:[^:]*,)?cpu(?:,[^:]*)?:(/.*)$", "/sys/fs/cgroup/cpu", "throttled_time", 1},
                  {"^0::(/.*)$", "/sys/fs/cgroup", "throttled_usec", NS_PER_US}};
  int64_t total = UNMEASURED;
  for (size_t version = 0; version < G_N_ELEMENTS(versions) && total == UNMEASURED; version++) {
    g_autofree char *group = match_groups(pid, versions[version].pattern);
    for (char *end = group ? group + strlen(group) : NULL; end; end = strrchr(group, '/')) {
      *end = 0;
      if (strcmp(group, "/") == 0) continue;
      g_autofree char *path = g_strconcat(versions[version].root, group, "/cpu.stat", NULL), *text = NULL;
      int64_t time = g_file_get_contents(path, &text, NULL, NULL)
                         ? procfs_last_number(text, versions[version].field)
                         : -1;
      if (time >= 0) total = MAX(total, 0) + time * versions[version].unit_ns;
    }
  }
  return total;
}

char *cgroup_container(pid_t pid) {
  char *id = match_groups(pid, "([0-9a-f]{64})(?:\\.scope)?(?:/container)?$");
  if (id) id[SHORT_ID_LENGTH] = 0;
  return id;
}
