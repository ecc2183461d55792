// For cgroup.c: finds the folder of a process's control group.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct cgroup_folder {
  int levels;  // how many groups can be seen from it, going up and counting itself; 0 if it was not found
  int fd;
  bool unified;  // of version 2
};

// `membership` is the text of /proc/PID/cgroup, and `controller` is "cpu" or "memory".
struct cgroup_folder cgroup_folder_find(pid_t pid, const char *membership, const char *controller);
void cgroup_folder_close(struct cgroup_folder *folder);
