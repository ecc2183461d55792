// What an observed thread's system call was, and what it was on: a file, a pipe, a peer or a child.
#pragma once

#include "collector/proc/sockets.h"
#include "collector/sample/observation.h"

// Remembers the last socket, which is slow to find. Zero it to begin.
struct peer_cache {
  uint64_t inode;
  bool is_inet;
  struct inet_socket socket;
  int64_t rest_until_us;
};
// NULL unless it is a TCP or UDP socket. Unless `surely`, also if another was looked up only just now.
const struct inet_socket *peer_cache_find(struct peer_cache *peers, pid_t pid, int fd, uint64_t inode,
                                          bool surely);

// Of a running thread too; ARCH_NO_SYSCALL if it is in none.
int call_number(struct proc *proc, const struct observation *observation);
struct call call_describe(struct proc *proc, const struct observation *observation, int number,
                          struct peer_cache *peers);
void call_clear(struct call *call);
