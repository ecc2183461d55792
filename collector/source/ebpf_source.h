// Feeds tracees from the eBPF programs.
#pragma once

#include <uv.h>

#include "collector/source/feed.h"

// Loads the programs. Uprobes are put on and taken off in the loop's threadpool.
struct ebpf *ebpf_open(uv_loop_t *loop, const struct clock *clock, double budget, GError **error);
// Waits for every uprobe to come off.
void ebpf_close(struct ebpf *ebpf);

// The process and those that it forks.
void ebpf_follow(struct ebpf *ebpf, pid_t pid);
struct feed *ebpf_source_start(struct ebpf *ebpf, struct tracee *tracee);
// Whether some uprobes are still being put on.
bool ebpf_is_attaching(const struct ebpf *ebpf);

// What has happened to a process that is followed.
struct ebpf_news {
  enum {
    EBPF_FIRST_WAIT,  // of one with no feed from here; unless it is given one, that thread is heard no more
    EBPF_EXEC,
    EBPF_EXIT,
    EBPF_LOSS,  // of events, when there is no tracee to count them
  } kind;
  pid_t pid;
  int64_t ns;
  int64_t value;  // the wait status, or how many were lost
  bool fed;       // from here
};
// Hands over the events of all processes, up to `ns`. True if it stopped for news: apply that, and call
// again.
bool ebpf_drain(struct ebpf *ebpf, int64_t ns, struct ebpf_news *news);
