// Lists the processes that have an event loop, from /proc alone: it reads no process's memory.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct candidate {
  pid_t pid;
  char *user, *command, *runtime;
  char *container;  // or NULL
  unsigned loops;
  double cpu;          // its share of a core, over a moment
  const char *attach;  // "library", "ebpf", "watch", or what is lacking
};

// Busiest first. *hidden counts the processes that this user may not look into. The caller frees the array.
GPtrArray *list_candidates(size_t *hidden);
