#include "collector/proc/sockets.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "trace/each.h"
#include "trace/model.h"

enum { MAX_WATCHED = 100000, MAX_LOCAL_SOCKETS_ASKED = 256, RECEIVING_SHUT_DOWN = 1 };

uint64_t sockets_inode(const char *link) {
  return g_str_has_prefix(link, "socket:[") ? g_ascii_strtoull(link + strlen("socket:["), NULL, 10) : 0;
}

uint64_t sockets_inode_of(pid_t pid, int fd) {
  g_autofree char *link = procfs_link("%d/fd/%d", pid, fd);
  return link ? sockets_inode(link) : 0;
}

const char *endpoint_text(const struct endpoint *endpoint, bool with_port, char text[ENDPOINT_TEXT_SIZE]) {
  const uint32_t *words = endpoint->address;
  bool mapped = endpoint->family == AF_INET6 && !words[0] && !words[1] && words[2] == htonl(0xffff);
  bool long_form = endpoint->family == AF_INET6 && !mapped;
  char address[INET6_ADDRSTRLEN] = "";
  inet_ntop(long_form ? AF_INET6 : AF_INET, mapped ? words + 3 : words, address, sizeof address);
  g_snprintf(text, ENDPOINT_TEXT_SIZE,
             !with_port  ? "%s"
             : long_form ? "[%s]:%u"
                         : "%s:%u",
             address, endpoint->port);
  return text;
}

static void add_socket(GHashTable *sockets, struct inet_socket socket, unsigned state) {
  socket.listens = state == TCP_LISTEN;
  socket.closed_by_peer = state == TCP_CLOSE_WAIT;
  if (socket.listens) socket.unsent = 0;
  if (socket.inode)
    g_hash_table_insert(sockets, GSIZE_TO_POINTER(socket.inode), g_memdup2(&socket, sizeof socket));
}

// An address is printed as 32-bit words.
static struct endpoint parse_endpoint(const char *address, unsigned port) {
  struct endpoint endpoint = {.port = (uint16_t)port};
  uint32_t *words = endpoint.address;
  endpoint.family =
      sscanf(address, "%8x%8x%8x%8x", &words[0], &words[1], &words[2], &words[3]) == 4 ? AF_INET6 : AF_INET;
  return endpoint;
}

static void read_table(pid_t pid, const char *table, bool listeners_only, GHashTable *sockets) {
  g_autofree char *path = g_strdup_printf("/proc/%d/net/%s", pid, table);
  FILE *file = fopen(path, "re");
  if (!file) return;
  // The kernel walks its tables only as far as is asked for, and listeners come first.
  char buffer[256], line[256], local[33], remote[33];
  if (listeners_only) setvbuf(file, buffer, _IOFBF, sizeof buffer);
  unsigned local_port, remote_port, state, unsent, unread;
  for (unsigned long inode; fgets(line, sizeof line, file);) {
    if (sscanf(line, "%*s %32[0-9A-F]:%x %32[0-9A-F]:%x %x %x:%x %*s %*s %*s %*s %lu", local, &local_port,
               remote, &remote_port, &state, &unsent, &unread, &inode) != 8)
      continue;
    if (listeners_only && state != TCP_LISTEN) break;
    add_socket(
        sockets,
        (struct inet_socket){inode, parse_endpoint(local, local_port), parse_endpoint(remote, remote_port),
                             .unread = (int32_t)unread, (int32_t)unsent, UNMEASURED},
        state);
  }
  fclose(file);
}

// Sends one sock_diag request, and hands over each socket of the answer.
static void ask_kernel(const void *body, size_t size, bool for_all,
                       void (*take)(const struct nlmsghdr *message, void *context), void *context) {
  int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  struct nlmsghdr head = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(size),
                          .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                          .nlmsg_flags = NLM_F_REQUEST | (for_all ? NLM_F_DUMP : 0)};
  struct iovec parts[] = {{&head, sizeof head}, {(void *)body, size}};
  _Alignas(struct nlmsghdr) char answer[32768];
  bool more = sendmsg(kernel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)}, 0) > 0;
  for (ssize_t length; more && (length = recv(kernel, answer, sizeof answer, 0)) > 0; more &= for_all) {
    for (ssize_t at = 0; more && at < length;
         at += NLMSG_ALIGN(((const struct nlmsghdr *)(answer + at))->nlmsg_len)) {
      const struct nlmsghdr *message = (const struct nlmsghdr *)(answer + at);
      if ((more = message->nlmsg_type == SOCK_DIAG_BY_FAMILY)) take(message, context);
    }
  }
  if (kernel >= 0) close(kernel);
}

// The value of an attribute that follows a body of this size, if it has at least `least` bytes.
static const void *find_attribute(const struct nlmsghdr *message, size_t body_size, unsigned type,
                                  size_t least) {
  const char *at = (const char *)message + NLMSG_SPACE(body_size),
             *end = (const char *)message + message->nlmsg_len;
  for (const struct rtattr *attribute; at < end; at += RTA_ALIGN(attribute->rta_len)) {
    attribute = (const struct rtattr *)at;
    if (attribute->rta_type == type) return RTA_PAYLOAD(attribute) >= least ? RTA_DATA(attribute) : NULL;
  }
  return NULL;
}

static void take_tcp(const struct nlmsghdr *message, void *sockets) {
  const struct inet_diag_msg *found = NLMSG_DATA(message);
  struct inet_socket socket = {found->idiag_inode,
                               {.family = found->idiag_family, ntohs(found->id.idiag_sport)},
                               {.family = found->idiag_family, ntohs(found->id.idiag_dport)},
                               .unread = (int32_t)found->idiag_rqueue,
                               (int32_t)found->idiag_wqueue,
                               UNMEASURED};
  memcpy(socket.local.address, found->id.idiag_src, sizeof socket.local.address);
  memcpy(socket.remote.address, found->id.idiag_dst, sizeof socket.remote.address);
  const struct tcp_info *info =
      find_attribute(message, sizeof *found, INET_DIAG_INFO, offsetof(struct tcp_info, tcpi_last_ack_recv));
  if (info) socket.silent_ns = info->tcpi_last_data_recv * NS_PER_MS;
  add_socket(sockets, socket, found->idiag_state);
}

static GHashTable *sockets_new(void) {
  return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

// Netlink is much the quicker, but answers only for our own namespace.
static GHashTable *list_tcp(pid_t pid, bool listeners_only) {
  GHashTable *sockets = sockets_new();
  bool ours = procfs_shares_namespace(pid, "net");
  for (int six = 0; six < 2; six++) {
    struct inet_diag_req_v2 request = {
        .sdiag_family = six ? AF_INET6 : AF_INET,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_ext = listeners_only ? 0 : 1 << (INET_DIAG_INFO - 1),
        .idiag_states = listeners_only ? 1 << TCP_LISTEN : ~(1u << TCP_TIME_WAIT | 1u << TCP_SYN_RECV)};
    if (ours) {
      ask_kernel(&request, sizeof request, true, take_tcp, sockets);
    } else {
      read_table(pid, six ? "tcp6" : "tcp", listeners_only, sockets);
    }
  }
  return sockets;
}

GHashTable *sockets_list_listeners(pid_t pid) {
  return list_tcp(pid, true);
}

GHashTable *sockets_list_all(pid_t pid) {
  return list_tcp(pid, false);
}

bool sockets_describe(pid_t pid, int fd, uint64_t inode, struct inet_socket *socket) {
  g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
  char protocol[32] = "";
  getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
  g_autoptr(GHashTable) sockets = g_str_has_prefix(protocol, "TCP") ? sockets_list_all(pid) : sockets_new();
  if (g_str_has_prefix(protocol, "UDP"))
    read_table(pid, strcmp(protocol, "UDP") == 0 ? "udp" : "udp6", false, sockets);
  const struct inet_socket *found = sockets_find(sockets, inode);
  if (found) *socket = *found;
  return found != NULL;
}

GArray *sockets_watched_by(pid_t pid, int epoll_fd) {
  GArray *inodes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo/%d", pid, epoll_fd);
  FILE *file = fopen(path, "re");
  for (char line[256]; file && inodes->len < MAX_WATCHED && fgets(line, sizeof line, file);) {
    const char *field = g_str_has_prefix(line, "tfd:") ? strstr(line, " ino:") : NULL;
    if (field)
      g_array_append_vals(inodes, &(uint64_t){g_ascii_strtoull(field + strlen(" ino:"), NULL, 16)}, 1);
  }
  if (file) fclose(file);
  return inodes;
}

static void take_shutdown(const struct nlmsghdr *message, void *closed) {
  const uint8_t *shutdown = find_attribute(message, sizeof(struct unix_diag_msg), UNIX_DIAG_SHUTDOWN, 1);
  *(bool *)closed |= shutdown && *shutdown & RECEIVING_SHUT_DOWN;
}

bool sockets_watch_closed_peer(pid_t pid, int epoll_fd) {
  g_autoptr(GArray) inodes = sockets_watched_by(pid, epoll_fd);
  g_autoptr(GHashTable) tcp = sockets_list_all(pid);
  bool closed = false;
  size_t questions = procfs_shares_namespace(pid, "net") ? MAX_LOCAL_SOCKETS_ASKED : 0;
  EACH (uint64_t, inode, inodes) {
    const struct inet_socket *socket = sockets_find(tcp, *inode);
    closed |= socket && socket->closed_by_peer && !socket->unread;
    if (socket || closed || !questions) continue;
    questions--;
    struct unix_diag_req request = {.sdiag_family = AF_UNIX,
                                    .udiag_ino = (uint32_t)*inode,
                                    .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    ask_kernel(&request, sizeof request, false, take_shutdown, &closed);
  }
  return closed;
}
