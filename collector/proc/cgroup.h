// A process's control groups, of version 1 or 2, also when it is in another cgroup namespace than we are.
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct cgroup;

// Each is UNMEASURED if it is unknown. The totals only grow, even when the process moves to another group.
struct cgroup_figures {
  int64_t throttled_ns;        // for how long CPU quotas have held back its group and those above it
  int64_t memory_limit_bytes;  // the lowest of those groups'; UNMEASURED if none has one
  int64_t oom_kills;           // of any process in its group
};

// Never fails. Finding the groups is the dear part, so keep it open to read it often.
struct cgroup *cgroup_open(pid_t pid);
void cgroup_close(struct cgroup *cgroup);
// It still works after the process has ended, for as long as its group remains.
struct cgroup_figures cgroup_read(struct cgroup *cgroup);

// The first digits of its container's id, or NULL if its group has none. The caller frees it.
char *cgroup_container(pid_t pid);
