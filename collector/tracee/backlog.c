#include "collector/tracee/backlog.h"

#include "collector/proc/procfs.h"
#include "collector/proc/sockets.h"
#include "collector/tracee/internal.h"
#include "collector/tracee/thrift.h"

#define FIRST_SCAN_NS (100 * NS_PER_MS)
#define LONGEST_SCAN_PERIOD_NS (10 * NS_PER_S)
// Counting takes one part in so many of the time, beyond a burst.
#define COUNTING_DIVISOR 200
#define COUNTING_BURST_NS (30 * NS_PER_MS * COUNTING_DIVISOR)
#define POLL_PERIOD_NS (100 * NS_PER_MS)

enum { MAX_DESCRIPTORS = 512 };

struct listening {
  int fd;
  uint64_t inode;
};

struct backlog {
  GArray *sockets;  // of struct listening
  bool had_sockets;
  int64_t scan_ns, poll_ns;
  int64_t counts_paid_ns;  // when the counting so far will have been within its share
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
  g_autoptr(GArray) descriptors = procfs_list(MAX_DESCRIPTORS, "%d/fd", pid);
  g_autoptr(GHashTable) listeners = NULL;
  g_array_set_size(backlog->sockets, 0);
  for (guint index = 0; index < descriptors->len; index++) {
    int fd = g_array_index(descriptors, int, index);
    g_autofree char *link = procfs_link("%d/fd/%d", pid, fd);
    uint64_t inode = link ? sockets_inode(link) : 0;
    if (inode && !listeners) listeners = sockets_list_listeners(pid);
    if (inode && sockets_find(listeners, inode))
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
  g_autoptr(GHashTable) listeners =
      backlog->sockets->len && busy ? sockets_list_listeners(tracee->pid) : NULL;
  TRACEE_EACH_THREAD(tracee, thread) {
    if (!busy && backlog->sockets->len && thread->fold.backlog == 0) continue;
    thread->fold.backlog = UNMEASURED;
    for (guint index = 0; !thread->ignored && index < backlog->sockets->len; index++) {
      const struct listening *socket = &g_array_index(backlog->sockets, struct listening, index);
      if (thread->facts.address &&
          !libuv_loop_watches(tracee_libuv(tracee), thread->facts.address, socket->fd))
        continue;
      const struct inet_socket *listener = listeners ? sockets_find(listeners, socket->inode) : NULL;
      thread->fold.backlog = MAX(thread->fold.backlog, 0) + (listener ? listener->unread : 0);
    }
  }
}

void backlog_update(struct backlog *backlog, struct tracee *tracee, int64_t ns) {
  int64_t age = ns - tracee_start_ns(tracee);
  if (ns < backlog->poll_ns || age < FIRST_SCAN_NS) return;
  if (ns >= backlog->scan_ns) {
    int64_t before = clock_own_cpu_ns();
    scan(backlog, tracee);
    // A server's first listener is not kept waiting.
    backlog->scan_ns = backlog->sockets->len ? thrift_next_ns(tracee->setup->ledger, ns,
                                                              MIN(age, LONGEST_SCAN_PERIOD_NS), before)
                                             : ns + MIN(age, LONGEST_SCAN_PERIOD_NS);
  }
  backlog->poll_ns = ns + POLL_PERIOD_NS;
  if (!backlog->sockets->len && !backlog->had_sockets) return;
  backlog->had_sockets = backlog->sockets->len > 0;
  int64_t before = clock_own_cpu_ns();
  poll_listeners(backlog, tracee);
  backlog->poll_ns = thrift_next_ns(tracee->setup->ledger, ns, POLL_PERIOD_NS, before);
}

static int32_t count_waiting(pid_t pid, int epoll_fd) {
  g_autoptr(GHashTable) sockets = sockets_list_all(pid);
  g_autoptr(GArray) watched = sockets_watched_by(pid, epoll_fd);
  int32_t waiting = UNMEASURED;
  EACH (uint64_t, inode, watched) {
    const struct inet_socket *socket = sockets_find(sockets, *inode);
    if (socket) waiting = MAX(waiting, 0) + (socket->listens ? socket->unread : socket->unread > 0);
  }
  return waiting;
}

// By the time that we hear of a stall's end, the loop has served them. So they are counted while it lasts.
void backlog_count_waiting(struct thread *thread, int64_t age_ns, int32_t *waiting) {
  struct backlog *backlog = thread->tracee->backlog;
  int64_t ns = thread->seen_ns, stall_ns = thread->fold.stall_ns;
  if (age_ns < stall_ns * 3 / 4 || age_ns < thread->monitor.next_count_age_ns ||
      backlog->counts_paid_ns > ns + COUNTING_BURST_NS || thread->facts.epoll_fd < 0)
    return;
  int64_t before_ns = clock_own_cpu_ns();
  int32_t count = count_waiting(thread->tracee->pid, thread->facts.epoll_fd);
  *waiting = MAX(*waiting, count);
  thread->monitor.next_count_age_ns = age_ns + MAX(age_ns / 3, stall_ns / 2);
  backlog->counts_paid_ns =
      MAX(backlog->counts_paid_ns, ns) + (clock_own_cpu_ns() - before_ns) * COUNTING_DIVISOR;
}
