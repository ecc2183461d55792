#include "collector/tracee/backlog.h"

#include "collector/proc/procfs.h"
#include "collector/proc/sockets.h"
#include "collector/tracee/internal.h"

#define FIRST_SCAN_NS (100 * NS_PER_MS)
#define LONGEST_SCAN_PERIOD_NS (10 * NS_PER_S)
#define POLL_PERIOD_NS (100 * NS_PER_MS)
// The next look waits this many times as long as the last one took.
#define THRIFT 500

enum { MAX_DESCRIPTORS = 512 };

struct listening {
  int fd;
  uint64_t inode;
};

struct backlog {
  GArray *sockets;  // of struct listening
  bool had_sockets;
  int64_t scan_ns, poll_ns;
};

struct backlog *backlog_new(void) {
  struct backlog *backlog = g_new0(struct backlog, 1);
  backlog->sockets = g_array_new(FALSE, FALSE, sizeof(struct listening));
  return backlog;
}

void backlog_free(struct backlog *backlog) {
  g_array_unref(backlog->sockets);
  g_free(backlog);
}

static const struct listener *find_listener(const GArray *listeners, uint64_t inode) {
  for (guint index = 0; index < listeners->len; index++)
    if (g_array_index(listeners, struct listener, index).inode == inode)
      return &g_array_index(listeners, struct listener, index);
  return NULL;
}

// libuv's other ring, which batches epoll_ctl, has no kernel thread.
static bool is_file_ring(pid_t pid, int fd, const char *link) {
  char information[1024];
  return strcmp(link, "anon_inode:[io_uring]") == 0 &&
         procfs_read(information, sizeof information, "%d/fdinfo/%d", pid, fd) > 0 &&
         procfs_last_number(information, "SqThread") > 0;
}

// Listeners are opened early, so they are among the first descriptors.
static void scan(struct backlog *backlog, struct tracee *tracee) {
  pid_t pid = tracee->pid;
  g_autoptr(GArray) descriptors = procfs_list(MAX_DESCRIPTORS, "%d/fd", pid), listeners = NULL;
  g_array_set_size(backlog->sockets, 0);
  for (guint index = 0; index < descriptors->len; index++) {
    int fd = g_array_index(descriptors, int, index);
    g_autofree char *link = procfs_link("%d/fd/%d", pid, fd);
    uint64_t inode = link ? sockets_inode(link) : 0;
    if (inode && !listeners) listeners = sockets_list_listeners(pid);
    if (inode && find_listener(listeners, inode))
      g_array_append_vals(backlog->sockets, &(struct listening){fd, inode}, 1);
    if (link && tracee_libuv(tracee)->code && is_file_ring(pid, fd, link))
      tracee_note(tracee,
                  "Its file requests go through io_uring and never reach the pool, so they are not shown as "
                  "work; UV_USE_IO_URING=0 sends them there.");
  }
}

static void poll_listeners(const struct backlog *backlog, struct tracee *tracee) {
  // A loop that is asleep in its wait has accepted all that there was.
  bool busy = false;
  TRACEE_EACH_THREAD(tracee, thread)
  busy |= thread->fold.observed && !(thread->fold.waiting && thread->fold.wait_timeout_ns);
  g_autoptr(GArray) listeners = backlog->sockets->len && busy ? sockets_list_listeners(tracee->pid) : NULL;
  TRACEE_EACH_THREAD(tracee, thread) {
    if (!busy && backlog->sockets->len && thread->fold.backlog == 0) continue;
    thread->fold.backlog = UNMEASURED;
    for (guint index = 0; !thread->ignored && index < backlog->sockets->len; index++) {
      const struct listening *socket = &g_array_index(backlog->sockets, struct listening, index);
      if (thread->facts.address &&
          !libuv_loop_watches(tracee_libuv(tracee), thread->facts.address, socket->fd))
        continue;
      const struct listener *listener = listeners ? find_listener(listeners, socket->inode) : NULL;
      thread->fold.backlog = MAX(thread->fold.backlog, 0) + (listener ? listener->waiting : 0);
    }
  }
}

// When to look again, after a look that began at this reading of our CPU time.
static int64_t after_rest(int64_t ns, int64_t least_ns, int64_t cpu_before_ns) {
  int64_t rest_ns = (clock_own_cpu_ns() - cpu_before_ns) * THRIFT;
  return ns + MIN(MAX(least_ns, rest_ns), LONGEST_SCAN_PERIOD_NS);
}

void backlog_update(struct backlog *backlog, struct tracee *tracee, int64_t ns) {
  int64_t age = ns - tracee_start_ns(tracee);
  if (ns < backlog->poll_ns || age < FIRST_SCAN_NS) return;
  if (ns >= backlog->scan_ns) {
    int64_t before = clock_own_cpu_ns();
    scan(backlog, tracee);
    // A server's first listener is not kept waiting.
    backlog->scan_ns =
        backlog->sockets->len ? after_rest(ns, age, before) : ns + MIN(age, LONGEST_SCAN_PERIOD_NS);
  }
  backlog->poll_ns = ns + POLL_PERIOD_NS;
  if (!backlog->sockets->len && !backlog->had_sockets) return;
  backlog->had_sockets = backlog->sockets->len > 0;
  int64_t before = clock_own_cpu_ns();
  poll_listeners(backlog, tracee);
  backlog->poll_ns = after_rest(ns, POLL_PERIOD_NS, before);
}
