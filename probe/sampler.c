// Where the kernel refuses perf to the collector, a loop's thread samples itself on a CPU-time timer. Such a
// timer's signal comes on the way back to user mode, so it cuts no system call short. SIGURG is ignored by
// default, and the handler arms each next shot, so a program that takes the signal over gets one stray at
// most.
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/processor.h"

enum { IDLE_PERIOD_US = 4000, LONGEST_PERIOD_US = 100000 };

// The kernel's calls, since glibc's and musl's timer_t differ.
static void arm(u32 period_us) {
  // The kernel rounds up to its next tick.
  long ns = period_us > LONGEST_PERIOD_US ? LONGEST_PERIOD_US * 1000L : period_us * 750L;
  syscall(SYS_timer_settime, probe_self.timer, 0, &(struct itimerspec){.it_value.tv_nsec = ns}, NULL);
}

static void fill(struct ring_mailbox *mailbox, const ucontext_t *context) {
  // A coroutine's stack has no known end, so none of it is copied.
  u64 top = processor_registers(context, mailbox->registers);
  u64 size = top >= probe_self.stack_low && top < probe_self.stack_high ? probe_self.stack_high - top : 0;
  if (size > RING_STACK_SIZE) size = RING_STACK_SIZE;
  mailbox->stack_size = size & -sizeof(u64);
  // Not memcpy, which a sanitizer in the program would check against the frames' red zones.
  for (u64 word = 0; word < size / sizeof(u64); word++)
    ((u64 *)mailbox->stack)[word] = ((volatile const u64 *)top)[word];
}

static void take_sample(struct ring *ring, const ucontext_t *context) {
  for (struct ring_mailbox *mailbox = ring->mailboxes; mailbox < ring->mailboxes + RING_MAILBOXES;
       mailbox++) {
    u32 expected = MAILBOX_FREE;
    if (!atomic_compare_exchange_strong(&mailbox->state, &expected, MAILBOX_WRITING)) continue;
    mailbox->tid = probe_self.loop_events.shared->tid;
    mailbox->time = probe_now(ring);
    fill(mailbox, context);
    atomic_store(&mailbox->state, MAILBOX_FULL);
    atomic_fetch_add(&ring->sample_count, 1);
    return;
  }
}

static void on_signal(int signal, siginfo_t *info, void *context) {
  (void)signal;
  struct ring *ring = probe_process->ring;
  if (info->si_code != SI_TIMER || !probe_self.sampling || !ring || ring->session != probe_self.session)
    return;
  int saved_errno = errno;
  struct ring_stream *stream = probe_self.loop_events.shared;
  u32 period_us = stream ? stream->sample_period_us : 0;
  if (period_us) take_sample(ring, context);
  arm(period_us ? period_us : IDLE_PERIOD_US);
  errno = saved_errno;
}

static bool take_signal(void) {
  struct sigaction action;
  sigset_t blocked;
  if (pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 || sigismember(&blocked, SIGURG)) return false;
  if (sigaction(SIGURG, NULL, &action) != 0) return false;
  if (action.sa_sigaction == on_signal) return true;
  if (action.sa_handler != SIG_DFL) return false;
  action = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  return sigaction(SIGURG, &action, NULL) == 0;
}

static bool find_stack(void) {
  pthread_attr_t attributes;
  void *low = NULL;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return false;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  probe_self.stack_low = (u64)low;
  probe_self.stack_high = (u64)low + size;
  return true;
}

void probe_sampler_start(void) {
  int saved_errno = errno;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
  event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
  if (take_signal() && find_stack() &&
      syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &probe_self.timer) == 0) {
    probe_self.timer_pid = (u32)getpid();
    probe_self.sampling = true;
    arm(IDLE_PERIOD_US);
  }
  errno = saved_errno;
}

void probe_sampler_stop(void) {
  if (!probe_self.sampling) return;
  probe_self.sampling = false;
  // A fork inherits the number but not the timer.
  if (probe_self.timer_pid == (u32)getpid()) syscall(SYS_timer_delete, probe_self.timer);
}
