#include "collector/sample/syscall.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "collector/libuv/layout.h"
#include "collector/proc/procfs.h"
#include "collector/proc/secrets.h"

enum subject { ON_NOTHING, ON_FD, ON_PATH, ON_SECOND_PATH, ON_POLLED_FD };

#define CALL(name, class, subject) \
  { #name, SYS_##name, class, subject }
// A call on a descriptor has the class of what that turns out to be.
static const struct known_call {
  const char *name;
  int number;
  enum call_class class;
  enum subject subject;
} known_calls[] = {
    CALL(read, CALL_WAIT, ON_FD),
    CALL(readv, CALL_WAIT, ON_FD),
    CALL(pread64, CALL_WAIT, ON_FD),
    CALL(preadv, CALL_WAIT, ON_FD),
    CALL(preadv2, CALL_WAIT, ON_FD),
    CALL(write, CALL_WRITE, ON_FD),
    CALL(writev, CALL_WRITE, ON_FD),
    CALL(pwrite64, CALL_WRITE, ON_FD),
    CALL(pwritev, CALL_WRITE, ON_FD),
    CALL(pwritev2, CALL_WRITE, ON_FD),
    CALL(sendfile, CALL_WRITE, ON_FD),
    CALL(sendto, CALL_WRITE, ON_FD),
    CALL(sendmsg, CALL_WRITE, ON_FD),
    CALL(recvfrom, CALL_NETWORK, ON_FD),
    CALL(recvmsg, CALL_NETWORK, ON_FD),
    CALL(connect, CALL_NETWORK, ON_FD),
    CALL(accept, CALL_NETWORK, ON_FD),
    CALL(accept4, CALL_NETWORK, ON_FD),
    CALL(fsync, CALL_FILE, ON_FD),
    CALL(fdatasync, CALL_FILE, ON_FD),
    CALL(ftruncate, CALL_FILE, ON_FD),
    CALL(fallocate, CALL_FILE, ON_FD),
    CALL(getdents64, CALL_FILE, ON_FD),
    CALL(copy_file_range, CALL_FILE, ON_FD),
    CALL(flock, CALL_FILE, ON_FD),
    CALL(fcntl, CALL_WAIT, ON_FD),
    CALL(sync, CALL_FILE, ON_NOTHING),
    CALL(open, CALL_FILE, ON_PATH),
    CALL(stat, CALL_FILE, ON_PATH),
    CALL(lstat, CALL_FILE, ON_PATH),
    CALL(access, CALL_FILE, ON_PATH),
    CALL(unlink, CALL_FILE, ON_PATH),
    CALL(rename, CALL_FILE, ON_PATH),
    CALL(mkdir, CALL_FILE, ON_PATH),
    CALL(rmdir, CALL_FILE, ON_PATH),
    CALL(readlink, CALL_FILE, ON_PATH),
    CALL(openat, CALL_FILE, ON_SECOND_PATH),
    CALL(statx, CALL_FILE, ON_SECOND_PATH),
    CALL(newfstatat, CALL_FILE, ON_SECOND_PATH),
    CALL(unlinkat, CALL_FILE, ON_SECOND_PATH),
    CALL(renameat, CALL_FILE, ON_SECOND_PATH),
    CALL(faccessat, CALL_FILE, ON_SECOND_PATH),
    CALL(mkdirat, CALL_FILE, ON_SECOND_PATH),
    CALL(readlinkat, CALL_FILE, ON_SECOND_PATH),
    CALL(wait4, CALL_CHILD, ON_NOTHING),
    CALL(waitid, CALL_CHILD, ON_NOTHING),
    CALL(vfork, CALL_CHILD, ON_NOTHING),
    CALL(poll, CALL_WAIT, ON_POLLED_FD),
    CALL(ppoll, CALL_WAIT, ON_POLLED_FD),
    CALL(futex, CALL_WAIT, ON_NOTHING),
    CALL(nanosleep, CALL_WAIT, ON_NOTHING),
    CALL(clock_nanosleep, CALL_WAIT, ON_NOTHING),
    CALL(select, CALL_WAIT, ON_NOTHING),
    CALL(pselect6, CALL_WAIT, ON_NOTHING),
    CALL(pause, CALL_WAIT, ON_NOTHING),
    CALL(semop, CALL_WAIT, ON_NOTHING),
    CALL(rt_sigsuspend, CALL_WAIT, ON_NOTHING),
    CALL(rt_sigtimedwait, CALL_WAIT, ON_NOTHING),
    CALL(restart_syscall, CALL_WAIT, ON_NOTHING),
    CALL(epoll_wait, CALL_WAIT, ON_NOTHING),
    CALL(epoll_pwait, CALL_WAIT, ON_NOTHING),
    CALL(epoll_pwait2, CALL_WAIT, ON_NOTHING),
};

static bool read_code(void *proc, uint64_t address, void *buffer, size_t size) {
  return proc_read(proc, address, buffer, size);
}

int call_number(struct proc *proc, const struct observation *observation) {
  return observation->state == THREAD_RUNNING
             ? arch_running_syscall((struct code_reader){read_code, proc}, observation->snapshot.registers)
             : observation->syscall;
}

const struct inet_socket *peer_cache_find(struct peer_cache *peers, pid_t pid, int fd, uint64_t inode,
                                          bool surely) {
  enum { REST_TO_WORK = 50 };
  if (inode != peers->inode) {
    int64_t start_us = g_get_monotonic_time();
    if (!surely && start_us < peers->rest_until_us) return NULL;
    peers->is_inet = sockets_describe(pid, fd, peers->inode = inode, &peers->socket);
    peers->rest_until_us = start_us + REST_TO_WORK * (g_get_monotonic_time() - start_us);
  }
  return peers->is_inet ? &peers->socket : NULL;
}

// `peers` is NULL for a thread that is running.
static void describe_descriptor(struct call *call, pid_t pid, int fd, bool polled, struct peer_cache *peers) {
  g_autofree char *link = procfs_link("%d/fd/%d", pid, fd);
  if (!link) {
    // It has been closed since, so what it was is not known.
    if (!polled && call->class != CALL_FILE && call->class != CALL_NETWORK) call->class = CALL_NONE;
    return;
  }
  uint64_t inode = sockets_inode(link);
  // A busy server spends much of its time copying to and from sockets, and waits for none of them.
  if (inode && !peers) {
    call->class = CALL_NONE;
    return;
  }
  if (inode) {
    const struct inet_socket *peer = peer_cache_find(peers, pid, fd, inode, true);
    char text[ENDPOINT_TEXT_SIZE];
    if (call->class != CALL_WRITE && peer) call->class = CALL_NETWORK;
    call->subject = g_strdup(peer ? endpoint_text(&peer->remote, true, text) : "a local socket");
    return;
  }
  // From the kernel's cache, lest we hang on the very filesystem that the thread hangs on.
  bool stream = link[0] != '/' || g_str_has_prefix(link, "/dev/pts/") || g_str_has_prefix(link, "/dev/tty");
  g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
  struct statx facts;
  if (!stream && statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &facts) == 0)
    stream = S_ISFIFO(facts.stx_mode);
  if (!stream && !polled) call->class = CALL_FILE;
  call->subject = g_str_has_prefix(link, "pipe:") ? g_strdup_printf("a pipe (descriptor %d)", fd)
                  : link[0] == '/'                ? secrets_masked_path(link)
                                                  : g_steal_pointer(&link);
}

// Until it has called exec, a child has its parent's command.
static char *newest_child(pid_t pid, pid_t tid) {
  g_autoptr(GArray) children = procfs_thread_children(pid, tid);
  if (!children->len) return NULL;
  char *command = procfs_command(g_array_index(children, int, children->len - 1));
  g_autofree char *parent = procfs_command(pid);
  if (!command[0] || strcmp(command, parent) == 0) g_clear_pointer(&command, g_free);
  return command;
}

// A thread that sleeps with no system call has either faulted or been frozen, and only a fault is
// uninterruptible.
static bool sleeps_in_fault(pid_t pid, pid_t tid) {
  char status[256];
  return procfs_read(status, sizeof status, "%d/task/%d/status", pid, tid) > 0 &&
         *procfs_field(status, "State") == 'D';
}

struct call call_describe(struct proc *proc, const struct observation *observation, int number,
                          struct peer_cache *peers) {
  pid_t pid = proc_pid(proc), tid = observation->snapshot.tid;
  bool running = observation->state == THREAD_RUNNING;
  if (number == ARCH_NO_SYSCALL)
    return (struct call){.class = observation->state == THREAD_ASLEEP &&
                                          (observation->has_woken || sleeps_in_fault(pid, tid))
                                      ? CALL_PAGE_FAULT
                                      : CALL_NONE};
  const struct known_call *known = known_calls;
  while (known < known_calls + G_N_ELEMENTS(known_calls) && known->number != number) known++;
  if (known == known_calls + G_N_ELEMENTS(known_calls)) return (struct call){0};

  struct call call = {.class = known->class, .name = known->name};
  const uint64_t *arguments = observation->arguments;
  char path[EVENT_TEXT_SIZE];
  struct pollfd polled;
  if (running) peers = NULL;
  if (known->subject == ON_FD) describe_descriptor(&call, pid, (int)arguments[0], false, peers);
  if (known->subject == ON_POLLED_FD && arguments[1] && proc_read(proc, arguments[0], &polled, sizeof polled))
    describe_descriptor(&call, pid, polled.fd, true, peers);
  // Only a sleeping thread's argument is certain to be a path still, and not the data of some later call.
  if (!running && !observation->has_woken &&
      (known->subject == ON_PATH || known->subject == ON_SECOND_PATH) &&
      layout_read_text(proc, path, arguments[known->subject == ON_SECOND_PATH], sizeof path) > 1)
    call.subject = secrets_masked_path(path);
  if (running && call.class == CALL_WAIT) call.class = CALL_NONE;
  if (!running && number != SYS_futex && call.class >= CALL_CHILD) call.child = newest_child(pid, tid);
  return call;
}

void call_clear(struct call *call) {
  g_free((char *)call->subject);
  g_free((char *)call->child);
}
