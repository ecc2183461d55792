// Times each kind of event in this process, since what a trap costs differs tenfold between machines.
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "bpf/internal.h"
#include "trace/event_libuv_offsets.h"

enum { ROUNDS = 5, CALLS = 20 };

// In the processor's folder. The kernel emulates the first instruction of one, and must single-step the
// other's.
void gauge_emulated(void), gauge_stepped(void);

static void call_gauge(int stepped) {
  if (stepped)
    gauge_stepped();
  else
    gauge_emulated();
}

static void wait_once(int epoll_fd) {
  epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, 0);
}

static void call_once(int unused) {
  (void)unused;
  getppid();
}

static double fastest_ns(void (*call)(int), int argument) {
  double fastest = G_MAXDOUBLE;
  for (int round = 0; round < ROUNDS; round++) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int count = 0; count < CALLS; count++) call(argument);
    clock_gettime(CLOCK_MONOTONIC, &end);
    fastest = MIN(fastest, (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec));
  }
  return fastest / CALLS;
}

struct gauged_calls gauge_calls(void) {
  int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  struct gauged_calls calls = {fastest_ns(wait_once, epoll_fd), fastest_ns(call_once, 0)};
  close(epoll_fd);
  return calls;
}

static void *remove_gauges(void *gauges) {
  uprobes_detach(gauges);
  return NULL;
}

// On a thread of its own, since the kernel keeps tracing a thread for as long as it lives.
static void *measure(void *context) {
  struct tracer *tracer = context;
  // Reading a loop's depths is part of a wait's cost.
  u64 loop[UV_LOOP_SIZE / sizeof(u64)] = {[UV_LOOP_INTERNAL / sizeof(u64)] = (u64)loop};
  int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  tracer_hint(tracer, gettid(), &(struct kernel_hint){(u64)loop, (u64)loop, epoll_fd, false});
  tracer->costs.wait_ns = fastest_ns(wait_once, epoll_fd);
  close(epoll_fd);
  u64 base = tracer->self.base;
  struct uprobe_place places[] = {{(u64)gauge_emulated - base, {.site = KERNEL_GAUGE}},
                                  {(u64)gauge_stepped - base, {.site = KERNEL_GAUGE}}};
  struct uprobes *gauges = uprobes_attach(tracer, getpid(), tracer->self.file, places, G_N_ELEMENTS(places));
  if (!gauges) return NULL;
  tracer->costs.emulated_ns = fastest_ns(call_gauge, false);
  tracer->costs.stepped_ns = fastest_ns(call_gauge, true);
  tracer->gauge_remover = g_thread_new("gauge", remove_gauges, gauges);
  return NULL;
}

void gauge_costs(struct tracer *tracer, struct gauged_calls unhooked) {
  struct gauged_calls hooked = gauge_calls();
  struct tracer_costs *costs = &tracer->costs;
  // Another tracer's tracepoints may hide most of what ours cost, until it leaves. They about double a call.
  costs->call_ns = tracer->hooks_only_waits ? MAX(hooked.wait_ns - unhooked.wait_ns, 0)
                                            : MAX(hooked.other_ns - unhooked.other_ns, hooked.other_ns / 2);
  tracer_follow(tracer, getpid());
  g_thread_join(g_thread_new("gauge", measure, tracer));
  costs->wait_ns = MAX(costs->wait_ns - hooked.wait_ns, 0);
}
