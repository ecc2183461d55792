#include "collector/proc/sockets.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "collector/proc/procfs.h"

struct row {
  char remote[33];
  unsigned port, state, waiting;
  unsigned long inode;
};

// Calls `visit` for each socket of a table, until it returns false.
static void read_table(pid_t pid, const char *table, bool (*visit)(const struct row *row, void *context),
                       void *context) {
  g_autofree char *path = g_strdup_printf("/proc/%d/net/%s", pid, table);
  FILE *file = fopen(path, "re");
  if (!file) return;
  // The kernel walks its tables only as far as is asked for.
  char buffer[256], line[256];
  setvbuf(file, buffer, _IOFBF, sizeof buffer);
  for (struct row row; fgets(line, sizeof line, file);) {
    int fields = sscanf(line, "%*s %*s %32[0-9A-F]:%x %x %*x:%x %*s %*s %*s %*s %lu", row.remote, &row.port,
                        &row.state, &row.waiting, &row.inode);
    if (fields == 5 && !visit(&row, context)) break;
  }
  fclose(file);
}

uint64_t sockets_inode(const char *link) {
  return g_str_has_prefix(link, "socket:[") ? g_ascii_strtoull(link + strlen("socket:["), NULL, 10) : 0;
}

static bool keep_if_wanted(const struct row *row, void *context) {
  struct row *wanted = context;
  if (row->inode == wanted->inode) *wanted = *row;
  return row->inode != wanted->inode;
}

void sockets_find_peer(pid_t pid, int fd, uint64_t inode, char *peer, size_t size) {
  static const struct {
    const char *protocol, *table;
  } tables[] = {{"TCP", "tcp"}, {"TCPv6", "tcp6"}, {"UDP", "udp"}, {"UDPv6", "udp6"}};
  g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
  char protocol[32] = "";
  getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
  struct row row = {.inode = inode};
  for (size_t index = 0; index < G_N_ELEMENTS(tables); index++)
    if (strcmp(protocol, tables[index].protocol) == 0)
      read_table(pid, tables[index].table, keep_if_wanted, &row);
  peer[0] = 0;
  if (!row.remote[0]) return;
  // The address is printed as 32-bit words.
  uint32_t words[4] = {0};
  bool long_form = sscanf(row.remote, "%8x%8x%8x%8x", &words[0], &words[1], &words[2], &words[3]) == 4;
  char address[INET6_ADDRSTRLEN] = "";
  inet_ntop(long_form ? AF_INET6 : AF_INET, words, address, sizeof address);
  g_snprintf(peer, size, long_form ? "[%s]:%u" : "%s:%u", address, row.port);
}

// Listeners come first.
static bool add_listener(const struct row *row, void *listeners) {
  if (row->state == TCP_LISTEN)
    g_array_append_vals(listeners, &(struct listener){row->inode, (int32_t)row->waiting}, 1);
  return row->state == TCP_LISTEN;
}

static void ask_for_listeners(int kernel, uint8_t family, GArray *listeners) {
  struct {
    struct nlmsghdr head;
    struct inet_diag_req_v2 body;
  } request = {{.nlmsg_len = sizeof request,
                .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
               {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN}};
  _Alignas(struct nlmsghdr) char answer[32768];
  ssize_t size = send(kernel, &request, sizeof request, 0);
  while (size > 0 && (size = recv(kernel, answer, sizeof answer, 0)) > 0) {
    for (ssize_t at = 0; at < size; at += NLMSG_ALIGN(((const struct nlmsghdr *)(answer + at))->nlmsg_len)) {
      const struct nlmsghdr *message = (const struct nlmsghdr *)(answer + at);
      if (message->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      const struct inet_diag_msg *found = NLMSG_DATA(message);
      g_array_append_vals(listeners, &(struct listener){found->idiag_inode, (int32_t)found->idiag_rqueue}, 1);
    }
  }
}

// Netlink answers in microseconds, but only for our own namespace. /proc takes milliseconds, as it goes on
// into the table of connections.
GArray *sockets_list_listeners(pid_t pid) {
  GArray *listeners = g_array_new(FALSE, FALSE, sizeof(struct listener));
  int kernel = procfs_shares_namespace(pid, "net")
                   ? socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)
                   : -1;
  if (kernel >= 0) {
    ask_for_listeners(kernel, AF_INET, listeners);
    ask_for_listeners(kernel, AF_INET6, listeners);
    close(kernel);
  } else {
    read_table(pid, "tcp", add_listener, listeners);
    read_table(pid, "tcp6", add_listener, listeners);
  }
  return listeners;
}

bool sockets_has_closed_peer(pid_t pid) {
  (void)pid;
  return false;
}
