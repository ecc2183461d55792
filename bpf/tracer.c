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
  if (cause == EPERM || cause == EACCES)
    return "eBPF needs sudo, or CAP_BPF and CAP_PERFMON outside any user namespace";
  if (cause == ENOSYS) return "eBPF needs the bpf system call, which is missing or filtered out";
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    return "eBPF needs /sys/kernel/btf/vmlinux: mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF";
  return "the kernel refused the eBPF programs, which load from Linux 6.1 on (LOOPSCOPE_DEBUG=1 shows why)";
}

static bool hooks_one_call(const struct bpf_program *program) {
  enum bpf_attach_type type = bpf_program__expected_attach_type(program);
  return type == BPF_TRACE_FENTRY || type == BPF_TRACE_FEXIT;
}

static bool hooks_every_call(const struct bpf_program *program) {
  return g_str_has_prefix(bpf_program__section_name(program), "tp_btf/sys_");
}

// The hooks on returns go on first, so that no wait is seen to begin and not to end.
bool tracer_hook_waits(struct tracer *tracer) {
  for (struct bpf_program *program = NULL;
       (program = bpf_object__prev_program(tracer->skeleton->obj, program));) {
    if (!(tracer->hooks_only_waits ? hooks_one_call(program) : hooks_every_call(program))) continue;
    struct bpf_link *link = bpf_program__attach(program);
    if (!link) {
      int cause = errno;
      tracer_unhook_waits(tracer);
      errno = cause;
      return false;
    }
    g_ptr_array_add(tracer->wait_links, link);
  }
  return true;
}

void tracer_unhook_waits(struct tracer *tracer) {
  g_ptr_array_set_size(tracer->wait_links, 0);
}

bool tracer_hooks_only_waits(const struct tracer *tracer) {
  return tracer->hooks_only_waits;
}

static bool load(struct tracer *tracer, bool only_waits) {
  events_bpf__destroy(tracer->skeleton);
  tracer->skeleton = events_bpf__open();
  if (!tracer->skeleton) return false;
  tracer->hooks_only_waits = only_waits;
  tracer->site = tracer->skeleton->progs.loopscope_site;
  uprobes_choose_link(tracer);
  struct bpf_program *program;
  bpf_object__for_each_program(program, tracer->skeleton->obj) {
    if (only_waits ? hooks_every_call(program) : hooks_one_call(program))
      bpf_program__set_autoload(program, false);
    if (hooks_every_call(program) || hooks_one_call(program)) bpf_program__set_autoattach(program, false);
  }
  LIBBPF_OPTS(bpf_test_run_opts, once);
  return events_bpf__load(tracer->skeleton) == 0 &&
         bpf_prog_test_run_opts(bpf_program__fd(tracer->skeleton->progs.loopscope_locate), &once) == 0 &&
         events_bpf__attach(tracer->skeleton) == 0 && tracer_hook_waits(tracer);
}

static bool start(struct tracer *tracer, bool exact) {
  struct gauged_calls unhooked = gauge_calls();
  if ((exact || !load(tracer, true)) && !load(tracer, false)) return false;
  tracer->ring = ring_buffer__new(bpf_map__fd(tracer->skeleton->maps.events), on_record, tracer, NULL);
  if (!tracer->ring) return false;
  gauge_costs(tracer, unhooked);
  // Our own events were for the gauge alone.
  bpf_map_delete_elem(bpf_map__fd(tracer->skeleton->maps.processes), &(u32){(u32)getpid()});
  return true;
}

struct tracer *tracer_open(struct tracer_self self, bool exact, tracer_consumer *consume, void *context,
                           const char **problem) {
  if (!getenv("LOOPSCOPE_DEBUG")) libbpf_set_print(NULL);
  struct tracer *tracer = g_new(struct tracer, 1);
  *tracer = (struct tracer){.self = self,
                            .consume = consume,
                            .context = context,
                            .wait_links = g_ptr_array_new_with_free_func(destroy_link)};
  if (start(tracer, exact)) return tracer;
  *problem = explain(errno);
  tracer_close(tracer);
  return NULL;
}

void tracer_close(struct tracer *tracer) {
  if (!tracer) return;
  g_ptr_array_unref(tracer->wait_links);
  if (tracer->gauge_remover) g_thread_join(tracer->gauge_remover);
  ring_buffer__free(tracer->ring);
  events_bpf__destroy(tracer->skeleton);
  g_free(tracer);
}

struct kernel_calls tracer_calls(const struct tracer *tracer) {
  size_t count = (size_t)MAX(libbpf_num_possible_cpus(), 0);
  g_autofree struct kernel_calls *each = g_new0(struct kernel_calls, count);
  struct kernel_calls all = {0};
  bpf_map__lookup_elem(tracer->skeleton->maps.calls, &(u32){0}, sizeof(u32), each, count * sizeof *each, 0);
  for (size_t index = 0; index < count; index++) {
    all.hooked += each[index].hooked;
    all.waits += each[index].waits;
  }
  return all;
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

struct kernel_process tracer_counts(const struct tracer *tracer, pid_t pid) {
  struct kernel_process hits = {0};
  bpf_map_lookup_elem(bpf_map__fd(tracer->skeleton->maps.processes), &pid, &hits);
  return hits;
}

struct tracer_costs tracer_costs(const struct tracer *tracer) {
  return tracer->costs;
}
