// Feeds tracees from the eBPF programs.
#pragma once

#include "collector/record/pass.h"

// Loads the programs, once. A process that is followed but has no tracee gets one, from `adopt`, at its first
// wait.
bool ebpf_open(struct session *session, struct tracee *(*adopt)(struct session *, pid_t), GError **error);
// Waits for every uprobe to come off.
void ebpf_close(struct ebpf *ebpf);

// The process and those that it forks.
void ebpf_follow(struct ebpf *ebpf, pid_t pid);
void ebpf_source_start(struct ebpf *ebpf, struct tracee *tracee);
// Folds the events of all processes, up to `ns`.
void ebpf_drain(struct ebpf *ebpf, int64_t ns);
// Whether some uprobes are still being put on.
bool ebpf_is_attaching(const struct ebpf *ebpf);
