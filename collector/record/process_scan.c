#include "collector/record/process_scan.h"

#include <time.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "trace/each.h"
#include "trace/model.h"

// A new process may still exec or take a title, so it is looked at in every scan; an old one in every so
// many.
enum { YOUNG_SCANS = 15, OLD_MATCH_EVERY = 25, OLD_OFFER_EVERY = 5, MAX_PROCESSES = 1 << 22 };

struct entry {
  pid_t pid;
  unsigned born, listed;  // the numbers of scans
  bool followed, named, traced;
  int64_t start_ticks, cpu_ns;
};

struct process_scan {
  struct process_scan_client client;
  GHashTable *entries;  // of every process on the machine, by pid
  unsigned number;
  int64_t newest_pid;
};

struct process_scan *process_scan_new(const struct process_scan_client *client) {
  struct process_scan *scan = g_new(struct process_scan, 1);
  // The first scan matches every process, and finds none of them young.
  *scan = (struct process_scan){*client, g_hash_table_new_full(NULL, NULL, NULL, g_free), OLD_MATCH_EVERY, 0};
  return scan;
}

void process_scan_free(struct process_scan *scan) {
  if (!scan) return;
  g_hash_table_unref(scan->entries);
  g_free(scan);
}

static struct entry *find(const struct process_scan *scan, pid_t pid) {
  return g_hash_table_lookup(scan->entries, GINT_TO_POINTER(pid));
}

static struct entry *note(struct process_scan *scan, pid_t pid) {
  struct entry *entry = find(scan, pid);
  if (entry) return entry;
  entry = g_new(struct entry, 1);
  *entry = (struct entry){.pid = pid, .born = scan->number == OLD_MATCH_EVERY ? 0 : scan->number};
  g_hash_table_insert(scan->entries, GINT_TO_POINTER(pid), entry);
  return entry;
}

static void follow_tree(struct process_scan *scan, pid_t root, bool named) {
  g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(int));
  g_array_append_val(waiting, root);
  for (guint index = 0; index < waiting->len && index < MAX_PROCESSES; index++) {
    pid_t pid = g_array_index(waiting, int, index);
    struct procfs_stat stat;
    if (pid == getpid() || !procfs_stat(pid, &stat)) continue;
    *note(scan, pid) = (struct entry){.pid = pid,
                                      .born = scan->number,
                                      .listed = scan->number,
                                      .followed = true,
                                      .named = named || process_scan_was_named(scan, pid),
                                      .start_ticks = stat.start_ticks,
                                      .cpu_ns = UNMEASURED};
    g_autoptr(GArray) children = procfs_children(pid);
    g_array_append_vals(waiting, children->data, children->len);
  }
}

void process_scan_add(struct process_scan *scan, pid_t pid) {
  follow_tree(scan, pid, true);
}

bool process_scan_was_named(const struct process_scan *scan, pid_t pid) {
  const struct entry *entry = find(scan, pid);
  return entry && entry->named;
}

// The load average ends with the pid that was last given out; a sandbox may put 0 there.
static bool may_have_news(struct process_scan *scan) {
  char text[128];
  const char *last = procfs_read(text, sizeof text, "loadavg") > 0 ? strrchr(text, ' ') : NULL;
  int64_t before = scan->newest_pid;
  scan->newest_pid = last ? g_ascii_strtoll(last, NULL, 10) : 0;
  return !scan->newest_pid || scan->newest_pid != before || scan->number % OLD_OFFER_EVERY == 0;
}

static gboolean has_gone(void *pid, void *entry, void *scan) {
  (void)pid;
  return ((struct entry *)entry)->listed != ((struct process_scan *)scan)->number;
}

static void list(struct process_scan *scan) {
  g_autoptr(GArray) pids = procfs_list(MAX_PROCESSES, "%s", "");
  for (guint index = 0; index < pids->len; index++) {
    pid_t pid = g_array_index(pids, int, index);
    struct procfs_stat stat;
    bool is_new = !find(scan, pid) && scan->number > OLD_MATCH_EVERY;
    const struct entry *parent = is_new && procfs_stat(pid, &stat) ? find(scan, stat.parent) : NULL;
    if (parent && parent->followed) follow_tree(scan, pid, parent->named);
    note(scan, pid)->listed = scan->number;
  }
  g_hash_table_foreach_remove(scan->entries, has_gone, scan);
}

static bool is_due(const struct process_scan *scan, const struct entry *entry, unsigned every) {
  return scan->number - entry->born < YOUNG_SCANS || scan->number % every == 0;
}

static void match(struct process_scan *scan) {
  g_autoptr(GArray) matched = g_array_new(FALSE, FALSE, sizeof(int));
  EACH_VALUE(struct entry, entry, scan->entries) {
    if (!entry->followed && is_due(scan, entry, OLD_MATCH_EVERY) &&
        scan->client.matches(scan->client.context, entry->pid))
      g_array_append_val(matched, entry->pid);
  }
  for (guint index = 0; index < matched->len; index++)
    follow_tree(scan, g_array_index(matched, int, index), false);
}

static bool has_run(struct entry *entry) {
  clockid_t clock;
  struct timespec cpu;
  if (clock_getcpuclockid(entry->pid, &clock) != 0 || clock_gettime(clock, &cpu) != 0) return true;
  int64_t before_ns = entry->cpu_ns;
  entry->cpu_ns = cpu.tv_sec * NS_PER_S + cpu.tv_nsec;
  return entry->cpu_ns != before_ns;
}

static bool should_offer(const struct process_scan *scan, struct entry *entry) {
  bool was_traced = entry->traced;
  entry->traced = scan->client.is_traced(scan->client.context, entry->pid);
  if (entry->traced) return false;
  if (was_traced) entry->born = scan->number;  // it has become another program
  if (!is_due(scan, entry, OLD_OFFER_EVERY) || !has_run(entry)) return false;
  struct procfs_stat stat;
  if (procfs_stat(entry->pid, &stat) && stat.start_ticks == entry->start_ticks) return true;
  // It has gone, and its pid may have passed to another process.
  entry->followed = entry->named = false;
  return false;
}

static int by_value(const void *left, const void *right) {
  return *(const int *)left - *(const int *)right;
}

void process_scan_run(struct process_scan *scan) {
  if (may_have_news(scan)) list(scan);
  if (scan->client.matches) match(scan);
  g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(int));
  EACH_VALUE(struct entry, entry, scan->entries) {
    if (entry->followed && should_offer(scan, entry)) g_array_append_val(offers, entry->pid);
  }
  g_array_sort(offers, by_value);
  for (guint index = 0; index < offers->len; index++)
    scan->client.offer(scan->client.context, g_array_index(offers, int, index));
  scan->number++;
}
