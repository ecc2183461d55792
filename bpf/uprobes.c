// Puts uprobes on and takes them off. From Linux 6.6 one link holds them all, and they come off together;
// before that each is a perf event, and takes a tenth of a second to come off.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/internal.h"

// The kernel's interface, which the oldest libbpf and headers that we build with do not know.
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)
struct link_request {
  u32 program, target, attach_type, flags;
  u64 path, offsets, reference_counters, cookies;
  u32 count, uprobe_flags, pid, padding;
};

struct uprobes {
  int link;
  GPtrArray *links;
};

static int link_many(int program, pid_t pid, const char *path, const u64 *offsets, const u64 *cookies,
                     size_t count) {
  struct link_request request = {.program = (u32)program,
                                 .attach_type = ATTACH_UPROBE_MULTI,
                                 .path = (u64)path,
                                 .offsets = (u64)offsets,
                                 .cookies = (u64)cookies,
                                 .count = (u32)count,
                                 .pid = (u32)pid};
  return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

// The first kernels to have such links matched one thread where a process was meant. The fix also made a
// negative pid invalid, which tells them apart.
void uprobes_choose_link(struct tracer *tracer) {
  const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
  int program =
      bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", nothing, G_N_ELEMENTS(nothing), &options);
  if (program < 0) return;
  const u64 zero = 0;
  tracer->links_many_uprobes = link_many(program, 0, "/", &zero, &zero, 1) < 0 && errno == EBADF &&
                               link_many(program, -1, "/", &zero, &zero, 1) < 0 && errno == EINVAL;
  close(program);
  if (tracer->links_many_uprobes) bpf_program__set_expected_attach_type(tracer->site, ATTACH_UPROBE_MULTI);
}

static bool link_each(struct uprobes *uprobes, const struct tracer *tracer, pid_t pid, const char *path,
                      const struct uprobe_place *places, size_t count) {
  for (size_t index = 0; index < count; index++) {
    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = places[index].cookie.word);
    struct bpf_link *link =
        bpf_program__attach_uprobe_opts(tracer->site, pid, path, places[index].file_offset, &options);
    if (!link) return false;
    // Those that were put on first, which fire most often, are the first to come off.
    g_ptr_array_add(uprobes->links, link);
  }
  return true;
}

struct uprobes *uprobes_attach(const struct tracer *tracer, pid_t pid, int file,
                               const struct uprobe_place *places, size_t count) {
  // The descriptor reaches a file that is deleted, or in another mount namespace.
  g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
  g_autofree u64 *offsets = g_new(u64, count), *cookies = g_new(u64, count);
  for (size_t index = 0; index < count; index++) {
    offsets[index] = places[index].file_offset;
    cookies[index] = places[index].cookie.word;
  }
  struct uprobes *uprobes = g_new(struct uprobes, 1);
  *uprobes = (struct uprobes){-1, g_ptr_array_new_with_free_func(destroy_link)};
  if (tracer->links_many_uprobes)
    uprobes->link = link_many(bpf_program__fd(tracer->site), pid, path, offsets, cookies, count);
  if (tracer->links_many_uprobes ? uprobes->link >= 0 : link_each(uprobes, tracer, pid, path, places, count))
    return uprobes;
  int cause = errno;
  uprobes_detach(uprobes);
  errno = cause;
  return NULL;
}

void uprobes_detach(struct uprobes *uprobes) {
  if (!uprobes) return;
  if (uprobes->link >= 0) close(uprobes->link);
  g_ptr_array_unref(uprobes->links);
  g_free(uprobes);
}
