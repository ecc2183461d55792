// A process's control groups.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// For how long CPU quotas have held back the process's group and those above it; UNMEASURED if unknown.
int64_t cgroup_throttled_ns(pid_t pid);
// The first digits of its container's id, or NULL if its group has none. The caller frees it.
char *cgroup_container(pid_t pid);
