#include "collector/record/follow.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/record/process_scan.h"
#include "collector/runtime/runtime.h"
#include "collector/source/ebpf_source.h"
#include "collector/source/proc_source.h"
#include "collector/source/ring_file.h"
#include "collector/source/ring_source.h"
#include "collector/source/watch_source.h"

#define SCAN_PERIOD_NS (200 * NS_PER_MS)
enum { MAX_PROCESSES = 1 << 22 };
// A process that has just begun its first wait is looked over once it has had time to start.
#define LATE_CENSUS_NS (200 * NS_PER_MS)

struct follow {
  struct roster *roster;
  GRegex *pattern;
  GArray *roots;         // of struct pollfd, one for each pid that was asked for
  GHashTable *ours;      // ourselves and our ancestors, whose command lines hold the pattern
  GHashTable *runtimes;  // their names, by executable
  struct process_scan *scan;
  GError *ebpf_refusal;
  bool warned;
  int64_t scan_ns;
};

static bool has_epoll(pid_t pid) {
  g_autoptr(GArray) descriptors = procfs_find_descriptors(pid, PROCFS_EPOLL, 1);
  return descriptors->len > 0;
}

static struct member *add_examined(struct roster *roster, pid_t pid, enum source source,
                                   int64_t census_delay_ns) {
  struct member *member = roster_add(roster, pid, source, clock_now(&roster->clock));
  if (!member) return NULL;
  tracee_examine(member->tracee, 0);
  tracee_request_census(member->tracee, tracee_start_ns(member->tracee) + census_delay_ns);
  return member;
}

static bool take_by_ring(struct roster *roster, pid_t pid) {
  int ring = roster->options->always_ebpf ? -1 : ring_file_find(pid);
  struct member *member = ring >= 0 ? add_examined(roster, pid, SOURCE_PROBE, 0) : NULL;
  if (ring >= 0 && !member) close(ring);
  return member &&
         roster_feed(roster, member, ring_source_start(member->tracee, &roster->clock, ring, false));
}

static void take_by_ebpf(struct follow *follow, pid_t pid, int64_t census_delay_ns) {
  struct roster *roster = follow->roster;
  struct member *member = add_examined(roster, pid, SOURCE_EBPF, census_delay_ns);
  bool named = !follow->pattern || process_scan_was_named(follow->scan, pid);
  if (member) roster_feed(roster, member, ebpf_source_start(roster->ebpf, member->tracee, named));
}

void follow_first_wait(struct follow *follow, pid_t pid) {
  struct roster *roster = follow->roster;
  if (!roster_find(roster, pid) && !take_by_ring(roster, pid)) take_by_ebpf(follow, pid, LATE_CENSUS_NS);
}

static bool open_ebpf(struct follow *follow) {
  struct roster *roster = follow->roster;
  if (!roster->ebpf && !follow->ebpf_refusal)
    roster->ebpf = ebpf_open(&roster->loop, &roster->setup, roster->options->budget, &follow->ebpf_refusal);
  return roster->ebpf != NULL;
}

static void warn_of_watching(struct follow *follow) {
  const struct recorder_options *options = follow->roster->options;
  if (!follow->warned && options->on_warning)
    options->on_warning(options->context,
                        "watching libuv's counters; eBPF would add time by phase and threadpool work",
                        follow->ebpf_refusal->message);
  follow->warned = true;
}

static bool can_be_watched(void *unused, pid_t pid) {
  (void)unused;
  g_autoptr(proc_t) proc = proc_open(pid, NULL);
  struct loaded_libuv uv = proc ? libuv_find(proc) : (struct loaded_libuv){0};
  return watch_source_suits(&uv);
}

static void take_by_watching(struct follow *follow, pid_t pid) {
  struct roster *roster = follow->roster;
  struct member *first = roster_find(roster, roster->first_pid);
  struct member *member = add_examined(roster, pid, SOURCE_WATCH, 0);
  if (!member) return;
  bool suits = watch_source_suits(tracee_libuv(member->tracee));
  // One that has only just made its loop may be about to switch the counters on.
  struct procfs_stat stat;
  bool settled = !tracee_libuv(member->tracee)->code || (procfs_stat(pid, &stat) && stat.state == 'S');
  roster_feed(roster, member, suits ? watch_source_start(member->tracee, &roster->setup) : NULL);
  if (suits) warn_of_watching(follow);
  if (!suits && first && settled)
    tracee_note(first->tracee,
                "Some other processes have loops with no counters to watch, and are not shown without eBPF.");
}

// With eBPF, what it forks from now on is followed in the kernel too, which hears of a first wait at once.
static void take_up(void *context, pid_t pid) {
  struct follow *follow = context;
  struct roster *roster = follow->roster;
  if (roster->ebpf) ebpf_follow(roster->ebpf, pid);
  if (!has_epoll(pid)) return;
  if (roster->options->instant) {
    struct member *member = add_examined(roster, pid, SOURCE_PROC, 0);
    if (member) roster_feed(roster, member, proc_source_start(member->tracee, &roster->clock));
  } else if (take_by_ring(roster, pid)) {
    return;
  } else if (open_ebpf(follow)) {
    ebpf_follow(roster->ebpf, pid);
    take_by_ebpf(follow, pid, 0);
  } else {
    take_by_watching(follow, pid);
  }
}

static bool is_traced(void *follow, pid_t pid) {
  return roster_find(((struct follow *)follow)->roster, pid) != NULL;
}

// Calls `visit` for a process and its descendants, until it returns true.
static bool any_in_tree(pid_t root, bool (*visit)(void *context, pid_t pid), void *context) {
  g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(int));
  g_array_append_val(waiting, root);
  for (guint index = 0; index < waiting->len && index < MAX_PROCESSES; index++) {
    pid_t pid = g_array_index(waiting, int, index);
    if (pid == getpid()) continue;
    if (visit(context, pid)) return true;
    g_autoptr(GArray) children = procfs_children(pid);
    g_array_append_vals(waiting, children->data, children->len);
  }
  return false;
}

// Each executable is identified once, by a process that has got as far as a loop, and so has its libraries.
static bool has_wanted_runtime(struct follow *follow, pid_t pid) {
  enum { MOST_EXECUTABLES = 4096 };
  const char *const *wanted = follow->roster->options->runtimes;
  if (!wanted) return true;
  g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
  struct statx file;
  if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO | STATX_SIZE, &file) != 0) return false;
  g_autofree char *key =
      g_strdup_printf("%u:%u %llu %llu", file.stx_dev_major, file.stx_dev_minor, file.stx_ino, file.stx_size);
  const char *name = g_hash_table_lookup(follow->runtimes, key);
  g_autoptr(proc_t) proc = !name && has_epoll(pid) ? proc_open(pid, NULL) : NULL;
  if (proc) {
    name = runtime_identify(proc).runtime->name;
    if (g_hash_table_size(follow->runtimes) == MOST_EXECUTABLES) g_hash_table_remove_all(follow->runtimes);
    g_hash_table_insert(follow->runtimes, g_steal_pointer(&key), (void *)name);
  }
  return name && g_strv_contains(wanted, name);
}

static bool matches(void *context, pid_t pid) {
  struct follow *follow = context;
  if (g_hash_table_contains(follow->ours, GINT_TO_POINTER(pid))) return false;
  g_auto(GStrv) words = procfs_arguments(pid);
  g_autofree char *command = g_strjoinv(" ", words), *valid = g_utf8_make_valid(command, -1);
  return words[0] && g_regex_match(follow->pattern, valid, 0, NULL) && has_wanted_runtime(follow, pid);
}

void follow_update(struct follow *follow, int64_t ns) {
  if (ns < follow->scan_ns) return;
  follow->scan_ns = follow->roster->options->instant ? INT64_MAX : ns + SCAN_PERIOD_NS;
  process_scan_run(follow->scan);
}

bool follow_is_waiting(struct follow *follow) {
  return follow->pattern ||
         poll((struct pollfd *)follow->roots->data, follow->roots->len, 0) < (int)follow->roots->len;
}

static bool visit_for_epoll(void *unused, pid_t pid) {
  (void)unused;
  return has_epoll(pid);
}

static bool visit_for_ring(void *unused, pid_t pid) {
  (void)unused;
  int ring = ring_file_find(pid);
  return ring >= 0 && ring_file_is_free(ring);
}

static bool holds_libuv(struct proc *proc) {
  return libuv_find(proc).code != NULL;
}

static bool memory_is_open(struct proc *proc) {
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t index = 0; index < count; index++)
    if (mappings[index].executable) return proc_read(proc, mappings[index].start, &(char){0}, 1);
  return false;
}

static bool check_root(struct follow *follow, pid_t pid, GError **error) {
  char status[4096];
  if (procfs_read(status, sizeof status, "%d/status", pid) <= 0 || *procfs_field(status, "State") == 'Z')
    return fail(
        error,
        "cannot attach to pid %d: there is no such process; 'loopscope ps' lists those with an event loop",
        pid);
  int64_t leader = procfs_last_number(status, "Tgid");
  if (leader != pid)
    return fail(error, "cannot attach to %d: it is a thread; give its process, -p %d", pid, (int)leader);
  g_autoptr(proc_t) proc = proc_open(pid, error);
  if (!proc) return false;
  g_array_append_vals(follow->roots, &(struct pollfd){(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0}, 1);
  g_autofree char *descriptors = g_strdup_printf("/proc/%d/fd", pid);
  if (faccessat(AT_FDCWD, descriptors, R_OK, AT_EACCESS) != 0)
    return fail(error,
                "cannot attach to pid %d: listing another user's descriptors needs CAP_DAC_READ_SEARCH; use "
                "sudo, or grant it",
                pid);
  if (!any_in_tree(pid, visit_for_epoll, NULL) && !holds_libuv(proc))
    return fail(error,
                "cannot attach to pid %d: it has no event loop (no epoll descriptor), nor has any child; "
                "'loopscope ps' lists the processes that have",
                pid);
  if (follow->roster->options->instant) return true;
  bool has_ring = !follow->roster->options->always_ebpf && any_in_tree(pid, visit_for_ring, NULL);
  if (has_ring || open_ebpf(follow)) return true;
  const char *refusal = follow->ebpf_refusal->message;
  if (!memory_is_open(proc))
    return fail(error,
                "cannot attach to pid %d: the kernel does not let this user read its memory; use sudo, set "
                "kernel.yama.ptrace_scope to 0, or start the program with libloopscope.so preloaded",
                pid);
  if (follow->roster->options->always_ebpf) return fail(error, "cannot attach to pid %d: %s", pid, refusal);
  // A runtime that tells its loops by their counters may have yet to make the first.
  if (any_in_tree(pid, can_be_watched, NULL) || runtime_identify(proc).runtime->is_helper_loop) return true;
  return fail(
      error,
      "cannot attach to pid %d: its loop keeps no counters to watch, and %s; or start the program with "
      "libloopscope.so preloaded",
      pid, refusal);
}

static bool check(struct follow *follow, GError **error) {
  const struct recorder_options *options = follow->roster->options;
  g_autoptr(GError) cause = NULL;
  if (options->match && !(follow->pattern = g_regex_new(options->match, 0, 0, &cause)))
    return fail_usage(error, "--match is not a regular expression: %s", cause->message);
  for (size_t index = 0; index < options->pid_count; index++)
    if (!check_root(follow, options->pids[index], error)) return false;
  if (options->match && !open_ebpf(follow)) warn_of_watching(follow);
  follow->scan = process_scan_new(
      &(struct process_scan_client){follow, follow->pattern ? matches : NULL, is_traced, take_up});
  for (size_t index = 0; index < options->pid_count; index++)
    process_scan_add(follow->scan, options->pids[index]);
  return true;
}

struct follow *follow_open(struct roster *roster, GError **error) {
  struct follow *follow = g_new(struct follow, 1);
  *follow = (struct follow){.roster = roster,
                            .roots = g_array_new(FALSE, FALSE, sizeof(struct pollfd)),
                            .ours = g_hash_table_new(NULL, NULL),
                            .runtimes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  struct procfs_stat stat = {.parent = getpid()};
  while (stat.parent > 0 && g_hash_table_add(follow->ours, GINT_TO_POINTER(stat.parent)) &&
         procfs_stat(stat.parent, &stat))
    continue;
  if (roster->options->pid_count) roster->first_pid = roster->options->pids[0];
  if (check(follow, error)) return follow;
  follow_close(follow);
  return NULL;
}

void follow_close(struct follow *follow) {
  if (!follow) return;
  for (guint index = 0; index < follow->roots->len; index++)
    close(g_array_index(follow->roots, struct pollfd, index).fd);
  g_array_unref(follow->roots);
  g_hash_table_unref(follow->ours);
  g_hash_table_unref(follow->runtimes);
  process_scan_free(follow->scan);
  g_clear_error(&follow->ebpf_refusal);
  if (follow->pattern) g_regex_unref(follow->pattern);
  g_free(follow);
}
