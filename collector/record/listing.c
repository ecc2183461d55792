#include "collector/record/listing.h"

#include <linux/capability.h>
#include <pwd.h>
#include <unistd.h>

#include "collector/proc/cgroup.h"
#include "collector/proc/procfs.h"
#include "collector/runtime/runtime.h"
#include "collector/source/watch_source.h"
#include "probe/ring.h"

enum { MAX_PROCESSES = 1 << 22, MAX_LOOPS = 4096, CPU_WINDOW_US = 200000, MAX_OPEN_TARGETS = 16 };

static void free_candidate(void *data) {
  struct candidate *candidate = data;
  g_free(candidate->user);
  g_free(candidate->command);
  g_free(candidate->runtime);
  g_free(candidate->container);
  g_free(candidate);
}

static const char *ebpf_means(void) {
  char status[4096];
  procfs_read(status, sizeof status, "self/status");
  uint64_t held = g_ascii_strtoull(procfs_field(status, "CapEff"), NULL, 16);
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) return "no: the kernel has no BTF";
  return held >> CAP_SYS_ADMIN & 1 || (held >> CAP_BPF & 1 && held >> CAP_PERFMON & 1) ? "ebpf" : "with sudo";
}

// A collector maps rings too, but does not run the library.
static bool has_ring(struct proc *proc) {
  size_t count;
  bool ring = false, library = false;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t index = 0; index < count; index++) {
    ring |= g_str_has_prefix(mappings[index].path, "/memfd:" RING_NAME);
    library |= mappings[index].executable && strstr(mappings[index].path, "/libloopscope.so") != NULL;
  }
  return ring && library;
}

static char *describe_container(pid_t pid) {
  char *id = cgroup_container(pid);
  return id || procfs_shares_namespace(pid, "pid") ? id : procfs_link("%d/ns/pid", pid);
}

static struct candidate *examine(pid_t pid, const char *ebpf, GPtrArray *targets) {
  g_autoptr(GArray) descriptors = procfs_find_descriptors(pid, PROCFS_EPOLL, MAX_LOOPS);
  struct proc *proc = descriptors->len ? proc_open(pid, NULL) : NULL;
  if (!proc) return NULL;
  // Kept open, so that a binary that many processes run is read once.
  g_ptr_array_add(targets, proc);
  char status[4096];
  struct identity identity = runtime_identify(proc);
  unsigned helpers = identity.runtime->helper_loops;
  procfs_read(status, sizeof status, "%d/status", pid);
  uid_t uid = (uid_t)g_ascii_strtoull(procfs_field(status, "Uid"), NULL, 10);
  const struct passwd *account = getpwuid(uid);
  struct candidate candidate = {
      .pid = pid,
      .user = account ? g_strdup(account->pw_name) : g_strdup_printf("%u", uid),
      .command = procfs_command(pid),
      .runtime = g_strdup(identity.title),
      .container = describe_container(pid),
      .attach = has_ring(proc)                                                     ? "library"
                : strcmp(ebpf, "ebpf") != 0 && watch_source_suits(&identity.libuv) ? "watch"
                                                                                   : ebpf,
      .loops = descriptors->len > helpers ? descriptors->len - helpers : descriptors->len};
  return g_memdup2(&candidate, sizeof candidate);
}

static double cpu_seconds(pid_t pid) {
  struct procfs_stat stat = {0};
  procfs_stat(pid, &stat);
  return (double)stat.cpu_ticks / (double)sysconf(_SC_CLK_TCK);
}

static void measure_cpu(const GPtrArray *candidates) {
  int64_t start_us = g_get_monotonic_time();
  for (guint index = 0; index < candidates->len; index++) {
    struct candidate *candidate = candidates->pdata[index];
    candidate->cpu = cpu_seconds(candidate->pid);
  }
  if (candidates->len) g_usleep(CPU_WINDOW_US);
  double elapsed = (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;
  for (guint index = 0; index < candidates->len; index++) {
    struct candidate *candidate = candidates->pdata[index];
    double used = cpu_seconds(candidate->pid) - candidate->cpu;
    candidate->cpu = MAX(used, 0) / elapsed;
  }
}

static int busiest_first(const void *left, const void *right) {
  const struct candidate *first = *(struct candidate *const *)left,
                         *second = *(struct candidate *const *)right;
  return first->cpu != second->cpu ? (first->cpu < second->cpu) - (first->cpu > second->cpu)
                                   : first->pid - second->pid;
}

static void close_target(void *proc) {
  proc_close(proc);
}

GPtrArray *list_candidates(size_t *hidden) {
  GPtrArray *candidates = g_ptr_array_new_with_free_func(free_candidate);
  g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(close_target);
  g_autoptr(GArray) pids = procfs_list(MAX_PROCESSES, "%s", "");
  const char *ebpf = ebpf_means();
  *hidden = 0;
  for (guint index = 0; index < pids->len; index++) {
    pid_t pid = g_array_index(pids, int, index);
    struct candidate *candidate = pid == getpid() ? NULL : examine(pid, ebpf, targets);
    if (candidate) g_ptr_array_add(candidates, candidate);
    if (targets->len > MAX_OPEN_TARGETS) g_ptr_array_remove_index(targets, 0);
    g_autofree char *executable = candidate ? NULL : procfs_link("%d/exe", pid);
    if (!candidate && !executable && procfs_read((char[2]){0}, 2, "%d/cmdline", pid) > 0) ++*hidden;
  }
  measure_cpu(candidates);
  g_ptr_array_sort(candidates, busiest_first);
  return candidates;
}
