#include "collector/record/launch/greeter.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/source/ring_source.h"
#include "collector/source/site_plans.h"

enum { MAX_ANCESTORS = 1024, MAX_CONNECTIONS = 256 };

struct greeter {
  struct roster *roster;
  int listener, ready;
  char *name;
  GQueue connections;  // that have yet to speak
};

struct greeter *greeter_open(struct roster *roster, GError **error) {
  g_autofree char *random = g_uuid_string_random();
  struct greeter *greeter = g_new(struct greeter, 1);
  *greeter =
      (struct greeter){roster, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                       epoll_create1(EPOLL_CLOEXEC), g_strconcat("loopscope-", random, NULL), G_QUEUE_INIT};
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  size_t size = offsetof(struct sockaddr_un, sun_path) + 1 +
                g_strlcpy(address.sun_path + 1, greeter->name, sizeof address.sun_path - 1);
  if (bind(greeter->listener, (struct sockaddr *)&address, (socklen_t)size) == 0 &&
      listen(greeter->listener, SOMAXCONN) == 0 &&
      epoll_ctl(greeter->ready, EPOLL_CTL_ADD, greeter->listener,
                &(struct epoll_event){EPOLLIN, {.fd = greeter->listener}}) == 0)
    return greeter;
  (void)fail(error, "cannot open a local socket for the command to report on: %s; allow AF_UNIX sockets",
             g_strerror(errno));
  greeter_close(greeter);
  return NULL;
}

void greeter_close(struct greeter *greeter) {
  if (!greeter) return;
  while (greeter->connections.length) close(GPOINTER_TO_INT(g_queue_pop_head(&greeter->connections)));
  close(greeter->listener);
  close(greeter->ready);
  g_free(greeter->name);
  g_free(greeter);
}

const char *greeter_name(const struct greeter *greeter) {
  return greeter->name;
}

int greeter_fd(const struct greeter *greeter) {
  return greeter->ready;
}

// Anybody can see the socket's name. A daemon stays our descendant, because orphans come to us.
static pid_t descendant_at(int connection) {
  struct ucred peer;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0) return 0;
  struct procfs_stat stat = {.parent = peer.pid};
  for (int depth = 0; depth < MAX_ANCESTORS && procfs_stat(stat.parent, &stat); depth++)
    if (stat.parent == getpid()) return peer.pid;
  return 0;
}

// *ring is the descriptor that came with it, or -1.
static bool receive(int connection, struct ring_greeting *greeting, int *ring) {
  _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof *ring)];
  struct msghdr message = {.msg_iov = &(struct iovec){greeting, sizeof *greeting},
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
  ssize_t size = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
  const struct cmsghdr *rights = size >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
  *ring = -1;
  if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof *ring))
    memcpy(ring, CMSG_DATA(rights), sizeof *ring);
  return size == sizeof *greeting && greeting->version == RING_VERSION;
}

static struct tracee *take_up(struct roster *roster, pid_t pid, int ring) {
  struct member *member = roster_find(roster, pid);
  if (ring < 0) return member ? member->tracee : NULL;
  if (member && ring_source_is(member->feed, ring)) {
    close(ring);
    return member->tracee;
  }
  bool is_first = !member && pid == roster->first_pid;
  member = roster_add(roster, pid, SOURCE_PROBE, is_first ? 0 : clock_now(&roster->clock));
  if (!member) close(ring);
  return member && roster_feed(roster, member, ring_source_start(member->tracee, &roster->clock, ring, true))
             ? member->tracee
             : NULL;
}

static void answer(struct roster *roster, int connection) {
  struct ring_greeting greeting;
  struct ring_plan plan = {0};
  int ring;
  pid_t pid = receive(connection, &greeting, &ring) ? descendant_at(connection) : 0;
  if (!pid && ring >= 0) close(ring);
  struct tracee *tracee = pid ? take_up(roster, pid, ring) : NULL;
  if (!tracee) return;
  bool calls_from_libuv = tracee_examine(tracee, greeting.caller);
  if (calls_from_libuv) plan_redirects(tracee_libuv(tracee)->code, tracee_libuv(tracee)->bias, &plan);
  if (send(connection, &plan, sizeof plan, MSG_NOSIGNAL) < 0) {
    tracee_note(tracee,
                "It went on before loopscope could answer it, so its beginning is missing, and it has no "
                "phases or work.");
    tracee_request_census(tracee, 0);
    return;
  }
  if (calls_from_libuv) tracee_begin_startup(tracee);
}

static void drop(struct greeter *greeter, int connection) {
  if (g_queue_remove(&greeter->connections, GINT_TO_POINTER(connection))) close(connection);
}

void greeter_serve(struct greeter *greeter) {
  struct epoll_event ready;
  for (int turn = 0; turn < MAX_CONNECTIONS && epoll_wait(greeter->ready, &ready, 1, 0) == 1; turn++) {
    if (ready.data.fd != greeter->listener) {
      answer(greeter->roster, ready.data.fd);
      drop(greeter, ready.data.fd);
      continue;
    }
    int connection = accept4(greeter->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0) return;
    if (greeter->connections.length == MAX_CONNECTIONS)
      drop(greeter, GPOINTER_TO_INT(g_queue_peek_head(&greeter->connections)));
    g_queue_push_tail(&greeter->connections, GINT_TO_POINTER(connection));
    epoll_ctl(greeter->ready, EPOLL_CTL_ADD, connection, &(struct epoll_event){EPOLLIN, {.fd = connection}});
  }
}
