// Runs a command with the probe preloaded, and looks after it and the orphans that it leaves.
#pragma once

#include <sys/resource.h>

#include "collector/record/launch/signals.h"
#include "collector/record/roster.h"

struct launch;

// What the command inherits, as it was before we changed it for ourselves.
struct inheritance {
  struct signals signals;
  struct rlimit descriptors;
};

// Finds the program and the library, but starts nothing.
struct launch *launch_open(struct roster *roster, const char *socket_name, GError **error);
void launch_close(struct launch *launch);
// `terminal` becomes its output, and is closed; with -1 it keeps our standard streams.
bool launch_start(struct launch *launch, const struct inheritance *inheritance, int terminal, GError **error);

// Reaps what has ended.
void launch_reap(struct launch *launch);
bool launch_has_ended(const struct launch *launch);
// Sends the command a signal that came to us, unless it has had it already.
void launch_pass_signal(struct launch *launch, const struct signalfd_siginfo *signal);
// Whether it has ended, after being passed a signal that asked it to.
bool launch_was_told_to_end(const struct launch *launch);
// Passes signals on until the command has ended.
void launch_wait(struct launch *launch, const struct signals *signals);
// Whether the command has ended, and has left nothing that may yet run a loop.
bool launch_is_over(struct launch *launch, int64_t ns);
// Sends SIGTERM to the command and to its orphans, and waits a while for them. False if some remain.
bool launch_terminate(struct launch *launch);
// As a shell reports it; 0 while the command runs, or if we ended it.
int launch_exit_status(const struct launch *launch);
