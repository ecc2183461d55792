// Makes the ring when a process first uses epoll, and greets the collector that launched it, if any.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe/probe.h"

enum {
  // The one wait on the collector, which answers in a few milliseconds unless it has been stopped.
  GREETING_TIMEOUT_MS = 1000,
  // Out of the way of the numbers that the program would get, and below select()'s limit.
  RING_FD_FLOOR = 1000,
  MAX_CALLERS = 16,
};

static struct probe_process before_load = {.started = true};
struct probe_process *probe_process = &before_load;

// These outlive a fork, as the redirected code does.
static struct sockaddr_un collector_address;
static socklen_t collector_address_size;
static u64 callers[MAX_CALLERS];
static size_t caller_count;
static bool redirected;
static int redirect_errno;
static int ring_fd = -1;
static struct stat ring_file;

// AddressSanitizer ends a program in which any library is loaded before its own, unless told not to.
EXPORT const char *__asan_default_options(void) {
  return "verify_asan_link_order=0";
}

__attribute__((constructor)) static void on_load(void) {
  int saved_errno = errno;
  void *page = mmap(NULL, sizeof *probe_process, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED && madvise(page, sizeof *probe_process, MADV_WIPEONFORK) == 0) probe_process = page;
  // Copied now, as setting a process title may overwrite the environment.
  const char *name = getauxval(AT_SECURE) ? NULL : getenv(RING_SOCKET_VARIABLE);
  if (name) {
    collector_address.sun_family = AF_UNIX;
    u64 size = probe_copy_text(collector_address.sun_path + 1, name, sizeof collector_address.sun_path - 1);
    collector_address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
  }
  errno = saved_errno;
}

// The program may have closed the descriptor, and may be using its number for something else.
static bool ring_fd_is_ours(void) {
  struct stat file;
  return ring_fd >= 0 && fstat(ring_fd, &file) == 0 && file.st_ino == ring_file.st_ino &&
         file.st_dev == ring_file.st_dev;
}

static struct ring *map_ring(int fd) {
  struct rlimit size_limit;  // growing a file past it would kill the program
  if (getrlimit(RLIMIT_FSIZE, &size_limit) != 0 || size_limit.rlim_cur < sizeof(struct ring)) return NULL;
  if (ftruncate(fd, sizeof(struct ring)) != 0 || fstat(fd, &ring_file) != 0) return NULL;
  if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) return NULL;
  struct ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (ring == MAP_FAILED) return NULL;
  madvise(ring, sizeof *ring, MADV_DONTFORK);
  madvise(ring, sizeof *ring, MADV_DONTDUMP);
  ring->version = RING_VERSION;
  ring->redirected = redirected;
  ring->redirect_errno = (u32)redirect_errno;
  return ring;
}

// The descriptor stays open, as a later collector's way in: /proc shows it to this user alone.
static struct ring *make_ring(void) {
  if (ring_fd_is_ours()) close(ring_fd);  // a parent's
  ring_fd = -1;
  int fd = memfd_create(RING_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) return NULL;
  struct ring *ring = map_ring(fd);
  for (int floor = RING_FD_FLOOR; ring && ring_fd < 0 && floor > 2; floor /= 2)
    ring_fd = fcntl(fd, F_DUPFD_CLOEXEC, floor);
  close(fd);
  return ring;
}

static bool connect_to_collector(int fd) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  // Once the collector has gone anybody may take its name, and the answer says what code to change.
  return connect(fd, (struct sockaddr *)&collector_address, collector_address_size) == 0 &&
         getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == geteuid());
}

static bool send_greeting(int fd, u64 caller) {
  struct ring_greeting greeting = {.version = RING_VERSION, .caller = caller};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof ring_fd)] = {0};
  struct msghdr message = {.msg_iov = &(struct iovec){&greeting, sizeof greeting}, .msg_iovlen = 1};
  if (ring_fd_is_ours()) {
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){CMSG_LEN(sizeof ring_fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &ring_fd, sizeof ring_fd);
  }
  return sendmsg(fd, &message, MSG_NOSIGNAL) == sizeof greeting;
}

static bool receive_plan(int fd, struct ring_plan *plan) {
  struct pollfd answer = {.fd = fd, .events = POLLIN};
  int ready, interruptions = 0;
  while ((ready = poll(&answer, 1, GREETING_TIMEOUT_MS)) < 0 && errno == EINTR && ++interruptions < 4)
    continue;
  return ready == 1 && recv(fd, plan, sizeof *plan, 0) == sizeof *plan && plan->count <= RING_REDIRECTS;
}

static void greet(u64 caller) {
  int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) return;
  struct ring_plan plan;
  bool answered = connect_to_collector(fd) && send_greeting(fd, caller) && receive_plan(fd, &plan);
  close(fd);
  if (!answered) collector_address_size = 0;
  if (!answered || !plan.count) return;
  redirect_errno = probe_redirect(&plan);
  redirected |= !redirect_errno;
  probe_process->ring->redirected = redirected;
  probe_process->ring->redirect_errno = (u32)redirect_errno;
}

// Only at a libuv's first call is it certain that no thread is running the code that would be changed.
static bool is_first_call(u64 caller) {
  for (size_t index = 0; index < caller_count; index++)
    if (callers[index] == caller) return false;
  if (!caller || caller_count == MAX_CALLERS) return false;
  callers[caller_count++] = caller;
  return true;
}

void probe_start(u64 caller) {
  if (probe_process == &before_load) return;
  int saved_errno = errno, cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_mutex_lock(&probe_process->lock);
  bool first_call = is_first_call(caller), starting = !probe_process->started;
  if (starting) probe_process->ring = make_ring();
  if ((starting || first_call) && probe_process->ring && collector_address_size)
    greet(first_call ? caller : 0);
  probe_process->started = true;
  pthread_mutex_unlock(&probe_process->lock);
  pthread_setcancelstate(cancel_state, NULL);
  errno = saved_errno;
}
