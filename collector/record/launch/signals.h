// The recorder takes signals from a descriptor, in place of being ended by them. A failed write is then an
// error, not our death.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

struct signals {
  int fd;
  // As they were before, for the command to inherit.
  sigset_t blocked;
  struct sigaction broken_pipe, file_size, child;
};

// Takes SIGCHLD and those that end a recording; with `all`, every one that can be passed on.
void signals_take(struct signals *signals, bool all);
// Safe between fork and exec.
void signals_restore(const struct signals *signals);
// Drops those that are unread, and restores.
void signals_give_back(struct signals *signals);

// False when no more have come. It leaves out those that our own writes raise.
bool signals_next(const struct signals *signals, struct signalfd_siginfo *signal);
bool signal_ends_recording(const struct signalfd_siginfo *signal);
// Whether a terminal sent it to the whole of our process group, as it does Ctrl-C.
bool signal_is_from_terminal(const struct signalfd_siginfo *signal);
// Stops us as SIGTSTP would have, and returns when we are continued.
void signals_suspend(void);
