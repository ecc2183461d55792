// What an observed thread's system call was, and what it was on: a file, a pipe, a peer or a child.
#pragma once

#include "collector/sample/observation.h"

// Remembers the last socket's peer, which is slow to find. Zero it to begin.
struct peer_cache {
  uint64_t inode;
  char peer[64];
};
// NULL unless it is a connected TCP or UDP socket.
const char *peer_cache_find(struct peer_cache *peers, pid_t pid, int fd, uint64_t inode);

// Of a running thread too; ARCH_NO_SYSCALL if it is in none.
int call_number(struct proc *proc, const struct observation *observation);
struct call call_describe(struct proc *proc, const struct observation *observation, int number,
                          struct peer_cache *peers);
void call_clear(struct call *call);
