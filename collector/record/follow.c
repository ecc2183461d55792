#include "collector/record/follow.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/source/ebpf_source.h"
#include "collector/source/proc_source.h"
#include "collector/source/ring_file.h"
#include "collector/source/ring_source.h"

#define SCAN_PERIOD_NS (200 * NS_PER_MS)
// A new process may still exec or take a title, so it is matched at every scan; an old one at every so many.
enum { YOUNG_SCANS = 15, OLD_SCAN_EVERY = 25, MAX_PROCESSES = 1 << 22 };
// A process that has just begun its first wait is looked over once it has had time to start.
#define LATE_CENSUS_NS (200 * NS_PER_MS)

struct follow {
  struct roster *roster;
  GRegex *pattern;
  GArray *roots;     // of struct pollfd, one for each pid that was asked for
  GHashTable *ages;  // in scans, of every process on the machine, by pid
  GHashTable *ours;  // ourselves and our ancestors, whose command lines hold the pattern
  bool ebpf_refused, roots_followed;
  int64_t scan_ns;
  unsigned scans;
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

static void take_by_ebpf(struct roster *roster, pid_t pid, int64_t census_delay_ns) {
  struct member *member = add_examined(roster, pid, SOURCE_EBPF, census_delay_ns);
  if (member) roster_feed(roster, member, ebpf_source_start(roster->ebpf, member->tracee));
}

void follow_first_wait(struct follow *follow, pid_t pid) {
  struct roster *roster = follow->roster;
  if (!roster_find(roster, pid) && !take_by_ring(roster, pid)) take_by_ebpf(roster, pid, LATE_CENSUS_NS);
}

static bool open_ebpf(struct roster *roster, GError **error) {
  if (!roster->ebpf) roster->ebpf = ebpf_open(&roster->loop, &roster->clock, roster->options->budget, error);
  return roster->ebpf != NULL;
}

// With eBPF, what it forks from now on is followed in the kernel.
static void take_up(struct follow *follow, pid_t pid) {
  struct roster *roster = follow->roster;
  if (roster->ebpf) ebpf_follow(roster->ebpf, pid);
  if (roster_find(roster, pid) || !has_epoll(pid)) return;
  if (roster->options->instant) {
    struct member *member = add_examined(roster, pid, SOURCE_PROC, 0);
    if (member) roster_feed(roster, member, proc_source_start(member->tracee, &roster->clock));
    return;
  }
  if (take_by_ring(roster, pid)) return;
  follow->ebpf_refused = follow->ebpf_refused || !open_ebpf(roster, NULL);
  if (follow->ebpf_refused) {
    struct member *first = roster_find(roster, roster->first_pid);
    if (first)
      tracee_note(
          first->tracee,
          "Some other processes have loops but not the library, and are not shown, as eBPF is refused.");
    return;
  }
  ebpf_follow(roster->ebpf, pid);
  take_by_ebpf(roster, pid, 0);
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

static bool visit_to_take_up(void *follow, pid_t pid) {
  take_up(follow, pid);
  return false;
}

static bool matches(const struct follow *follow, pid_t pid) {
  if (g_hash_table_contains(follow->ours, GINT_TO_POINTER(pid))) return false;
  g_auto(GStrv) words = procfs_arguments(pid);
  g_autofree char *command = g_strjoinv(" ", words), *valid = g_utf8_make_valid(command, -1);
  return words[0] && g_regex_match(follow->pattern, valid, 0, NULL);
}

static void scan_for_matches(struct follow *follow) {
  g_autoptr(GArray) pids = procfs_list(MAX_PROCESSES, "%s", "");
  g_autoptr(GHashTable) before = g_steal_pointer(&follow->ages);
  follow->ages = g_hash_table_new(NULL, NULL);
  for (guint index = 0; index < pids->len; index++) {
    pid_t pid = g_array_index(pids, int, index);
    unsigned age = before ? GPOINTER_TO_UINT(g_hash_table_lookup(before, GINT_TO_POINTER(pid))) : YOUNG_SCANS;
    g_hash_table_insert(follow->ages, GINT_TO_POINTER(pid), GUINT_TO_POINTER(age + 1));
    bool due = age < YOUNG_SCANS || follow->scans % OLD_SCAN_EVERY == 0;
    if (due && matches(follow, pid)) any_in_tree(pid, visit_to_take_up, follow);
  }
}

void follow_update(struct follow *follow, int64_t ns) {
  const struct recorder_options *options = follow->roster->options;
  if (ns < follow->scan_ns) return;
  follow->scan_ns = options->instant ? INT64_MAX : ns + SCAN_PERIOD_NS;
  // Once the kernel follows the roots, it knows of their descendants first.
  bool followed = follow->roots_followed;
  follow->roots_followed = follow->roster->ebpf != NULL;
  poll((struct pollfd *)follow->roots->data, follow->roots->len, 0);
  for (size_t index = 0; !followed && index < options->pid_count; index++)
    if (!g_array_index(follow->roots, struct pollfd, index).revents)
      any_in_tree(options->pids[index], visit_to_take_up, follow);
  if (follow->pattern) scan_for_matches(follow);
  follow->scans++;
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
  if (has_ring || open_ebpf(follow->roster, error)) return true;
  g_prefix_error(error, "cannot attach to pid %d: ", pid);
  return false;
}

static bool check(struct follow *follow, GError **error) {
  const struct recorder_options *options = follow->roster->options;
  g_autoptr(GError) cause = NULL;
  if (options->match && !(follow->pattern = g_regex_new(options->match, 0, 0, &cause)))
    return fail_usage(error, "--match is not a regular expression: %s", cause->message);
  for (size_t index = 0; index < options->pid_count; index++)
    if (!check_root(follow, options->pids[index], error)) return false;
  // Those that have the library can be followed without it.
  if (options->match && !open_ebpf(follow->roster, &cause)) {
    follow->ebpf_refused = true;
    if (options->on_warning)
      options->on_warning(options->context, "only programs that have libloopscope.so can be followed",
                          cause->message);
  }
  return true;
}

struct follow *follow_open(struct roster *roster, GError **error) {
  struct follow *follow = g_new(struct follow, 1);
  *follow = (struct follow){.roster = roster,
                            .roots = g_array_new(FALSE, FALSE, sizeof(struct pollfd)),
                            .ours = g_hash_table_new(NULL, NULL)};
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
  if (follow->ages) g_hash_table_unref(follow->ages);
  if (follow->pattern) g_regex_unref(follow->pattern);
  g_free(follow);
}
