// Feeds tracees from the eBPF programs while those fit the budget, and by watching while they do not.
#pragma once

#include <uv.h>

#include "collector/source/feed.h"

// Loads the programs. Uprobes are put on and taken off in the loop's threadpool.
struct ebpf *ebpf_open(uv_loop_t *loop, const struct tracee_setup *setup, double budget, GError **error);
// Waits for every uprobe to come off.
void ebpf_close(struct ebpf *ebpf);

// The process and those that it forks.
void ebpf_follow(struct ebpf *ebpf, pid_t pid);
// A process that was `named`, and not only matched, is kept in sight whatever that costs its neighbours.
struct feed *ebpf_source_start(struct ebpf *ebpf, struct tracee *tracee, bool named);
// Ends each pass: switches what the budget asks for. Returns what the hooks on the waits have cost the
// machine.
int64_t ebpf_settle(struct ebpf *ebpf, int64_t ns);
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
