// What a tracee's loops hold, by identity: listeners, connections, children and timers.
#pragma once

#include "collector/tracee/tracee.h"

// Over all its loops. A figure that is not known is UNMEASURED.
struct holdings {
  int64_t connections, unsent_bytes, timers;
  // The connection for which the program has queued the most.
  int64_t fullest_unsent_bytes;
  int fullest_fd;
  char fullest_peer[128];
};

// Looks, and writes each loop's handles.
struct holdings holdings_take(struct tracee *tracee, int64_t ns);
// "81 on /srv/logo.png, 12 TCP connections to 10.0.0.7:5432": the commonest. The caller frees it.
char *holdings_describe_descriptors(pid_t pid);
