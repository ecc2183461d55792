#include "collector/record/launch/signals.h"

#include <glib.h>
#include <unistd.h>

static void choose_all(sigset_t *set) {
  // These tell of our own faults, or of our own use of the terminal.
  static const int ours[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGTTIN, SIGTTOU};
  sigfillset(set);
  for (size_t index = 0; index < G_N_ELEMENTS(ours); index++) sigdelset(set, ours[index]);
}

static void choose_endings(sigset_t *set) {
  sigemptyset(set);
  sigaddset(set, SIGCHLD);
  sigaddset(set, SIGINT);
  sigaddset(set, SIGTERM);
  // Under nohup it is ignored.
  struct sigaction action;
  if (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(set, SIGHUP);
}

void signals_take(struct signals *signals, bool all) {
  sigset_t set;
  (all ? choose_all : choose_endings)(&set);
  pthread_sigmask(SIG_BLOCK, &set, &signals->blocked);
  signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
  sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &signals->broken_pipe);
  sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &signals->file_size);
  // While it is ignored, the kernel throws away the status of a child.
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->child);
}

void signals_restore(const struct signals *signals) {
  sigaction(SIGPIPE, &signals->broken_pipe, NULL);
  sigaction(SIGXFSZ, &signals->file_size, NULL);
  sigaction(SIGCHLD, &signals->child, NULL);
  pthread_sigmask(SIG_SETMASK, &signals->blocked, NULL);
}

void signals_give_back(struct signals *signals) {
  for (struct signalfd_siginfo late; signals_next(signals, &late);) continue;
  close(signals->fd);
  signals_restore(signals);
}

bool signals_next(const struct signals *signals, struct signalfd_siginfo *signal) {
  while (read(signals->fd, signal, sizeof *signal) > 0)
    if ((pid_t)signal->ssi_pid != getpid()) return true;
  return false;
}

bool signal_ends_recording(const struct signalfd_siginfo *signal) {
  return signal->ssi_signo == SIGINT || signal->ssi_signo == SIGTERM || signal->ssi_signo == SIGHUP;
}

bool signal_is_from_terminal(const struct signalfd_siginfo *signal) {
  if (signal->ssi_code != SI_KERNEL) return false;
  switch (signal->ssi_signo) {
  case SIGINT:
  case SIGQUIT:
  case SIGTSTP:
  case SIGWINCH:
    return true;
  case SIGHUP:
  case SIGCONT:
    // A terminal that hangs up tells its session's leader alone.
    return getsid(0) != getpid();
  default:
    return false;
  }
}

void signals_suspend(void) {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
  pthread_sigmask(SIG_BLOCK, &stop, NULL);
}
