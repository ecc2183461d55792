// Times each kind of event in this process, since what a trap costs differs tenfold between machines.
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "bpf/internal.h"

enum { ROUNDS = 5, CALLS = 20 };

// The kernel emulates a push, and single-steps a move.
__asm__(
    ".pushsection .text\n"
    "gauge_emulated: push %rbx; pop %rbx; ret\n"
    "gauge_stepped: mov %edi, %eax; ret\n"
    ".popsection");
__attribute__((visibility("hidden"))) void gauge_emulated(int unused), gauge_stepped(int unused);

static void wait_once(int epoll_fd) {
  epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, 0);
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

double gauge_wait_ns(void) {
  int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  double ns = fastest_ns(wait_once, epoll_fd);
  close(epoll_fd);
  return ns;
}

static void *remove_gauges(void *gauges) {
  uprobes_detach(gauges);
  return NULL;
}

// On a thread of its own, since the kernel keeps tracing a thread for as long as it lives.
static void *measure(void *context) {
  struct tracer *tracer = context;
  tracer->costs.wait_ns = gauge_wait_ns();
  u64 base = tracer->self.base;
  struct uprobe_place places[] = {{(u64)gauge_emulated - base, {.site = KERNEL_GAUGE}},
                                  {(u64)gauge_stepped - base, {.site = KERNEL_GAUGE}}};
  struct uprobes *gauges = uprobes_attach(tracer, getpid(), tracer->self.file, places, G_N_ELEMENTS(places));
  if (!gauges) return NULL;
  tracer->costs.emulated_ns = fastest_ns(gauge_emulated, 0);
  tracer->costs.stepped_ns = fastest_ns(gauge_stepped, 0);
  tracer->gauge_remover = g_thread_new("gauge", remove_gauges, gauges);
  return NULL;
}

void gauge_costs(struct tracer *tracer, double untraced_wait_ns) {
  g_thread_join(g_thread_new("gauge", measure, tracer));
  tracer->costs.wait_ns = MAX(tracer->costs.wait_ns - untraced_wait_ns, 0);
}
