// What a sampled thread's system call was, and what it was on: a file, a pipe, a peer or a child.
#pragma once

#include "collector/sample/sampler.h"

enum call_class {
  CALL_NONE,
  CALL_FILE,
  CALL_NETWORK,
  CALL_WRITE,  // to a pipe, terminal or socket
  CALL_CHILD,
  CALL_WAIT,
};

struct call {
  enum call_class class;
  const char *name;  // static
  char *subject;     // owned; may be NULL
  char *child;       // the command of the thread's newest child, when it sleeps; owned; may be NULL
};

// Remembers the last socket's peer, which is slow to find. Zero it to begin.
struct peer_cache {
  uint64_t inode;
  char peer[64];
};

struct call call_describe(struct program *program, pid_t tid, const struct observation *observation,
                          struct peer_cache *peers);
// The descriptor, if the thread sleeps in an epoll wait; else -1.
int call_epoll_fd(const struct observation *observation);
