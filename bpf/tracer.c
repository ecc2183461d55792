#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <glib.h>
#include <unistd.h>

#include "bpf/internal.h"
#include "events.skel.h"

static int on_record(void *context, void *data, size_t size) {
  (void)size;
  const struct tracer *tracer = context;
  const struct kernel_sender *sender = data;
  return tracer->consume(tracer->context, *sender, (const struct event *)(sender + 1)) ? 0 : -EAGAIN;
}

static const char *explain(int cause) {
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    return "the kernel's type information, /sys/kernel/btf/vmlinux, is missing; mount /sys, or use a kernel "
           "built with CONFIG_DEBUG_INFO_BTF";
  if (cause == EPERM || cause == EACCES)
    return "loading eBPF programs needs CAP_BPF and CAP_PERFMON, outside any user namespace; use sudo or "
           "grant those, or start the program with libloopscope.so preloaded";
  if (cause == ENOSYS)
    return "the bpf system call is missing or filtered out; allow it, or start the program with "
           "libloopscope.so preloaded";
  return "the kernel refused the eBPF programs, which are known to load from Linux 6.1 on; set "
         "LOOPSCOPE_DEBUG=1 to see why";
}

static bool start(struct tracer *tracer) {
  tracer->skeleton = events_bpf__open();
  if (!tracer->skeleton) return false;
  tracer->site = tracer->skeleton->progs.loopscope_site;
  uprobes_choose_link(tracer);
  LIBBPF_OPTS(bpf_test_run_opts, once);
  double untraced_wait_ns = gauge_wait_ns();
  if (events_bpf__load(tracer->skeleton) != 0 ||
      bpf_prog_test_run_opts(bpf_program__fd(tracer->skeleton->progs.loopscope_locate), &once) != 0 ||
      events_bpf__attach(tracer->skeleton) != 0)
    return false;
  tracer->ring = ring_buffer__new(bpf_map__fd(tracer->skeleton->maps.events), on_record, tracer, NULL);
  if (!tracer->ring) return false;
  // Our own events are for the gauge alone.
  u32 self = (u32)getpid();
  tracer_follow(tracer, getpid());
  gauge_costs(tracer, untraced_wait_ns);
  bpf_map_delete_elem(bpf_map__fd(tracer->skeleton->maps.processes), &self);
  return true;
}

struct tracer *tracer_open(struct tracer_self self, tracer_consumer *consume, void *context,
                           const char **problem) {
  if (!getenv("LOOPSCOPE_DEBUG")) libbpf_set_print(NULL);
  struct tracer *tracer = g_new0(struct tracer, 1);
  tracer->self = self;
  tracer->consume = consume;
  tracer->context = context;
  if (start(tracer)) return tracer;
  *problem = explain(errno);
  tracer_close(tracer);
  return NULL;
}

void tracer_close(struct tracer *tracer) {
  if (!tracer) return;
  if (tracer->gauge_remover) g_thread_join(tracer->gauge_remover);
  ring_buffer__free(tracer->ring);
  events_bpf__destroy(tracer->skeleton);
  g_free(tracer);
}

bool tracer_follow(struct tracer *tracer, pid_t pid) {
  int result = bpf_map_update_elem(bpf_map__fd(tracer->skeleton->maps.processes), &pid,
                                   &(struct kernel_process){0}, BPF_NOEXIST);
  return result == 0 || result == -EEXIST;
}

void tracer_hint(struct tracer *tracer, pid_t tid, const struct kernel_hint *hint) {
  bpf_map_update_elem(bpf_map__fd(tracer->skeleton->maps.hints), &tid, hint, BPF_ANY);
}

u64 tracer_drain(struct tracer *tracer) {
  u64 *lost = &tracer->skeleton->bss->lost;
  ring_buffer__consume(tracer->ring);
  if (!__atomic_load_n(lost, __ATOMIC_ACQUIRE)) return 0;
  // Nothing more is being added.
  while (ring_buffer__consume(tracer->ring) == -EAGAIN) continue;
  return __atomic_exchange_n(lost, 0, __ATOMIC_ACQ_REL);
}

struct kernel_process tracer_hits(const struct tracer *tracer, pid_t pid) {
  struct kernel_process hits = {0};
  bpf_map_lookup_elem(bpf_map__fd(tracer->skeleton->maps.processes), &pid, &hits);
  return hits;
}

struct tracer_costs tracer_costs(const struct tracer *tracer) {
  return tracer->costs;
}
