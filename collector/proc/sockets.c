#include "collector/proc/sockets.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>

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

void sockets_find_peer(pid_t pid, uint64_t inode, char *peer, size_t size) {
  static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6"};
  struct row row = {.inode = inode};
  for (size_t index = 0; index < G_N_ELEMENTS(tables) && !row.remote[0]; index++)
    read_table(pid, tables[index], keep_if_wanted, &row);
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

GArray *sockets_list_listeners(pid_t pid) {
  GArray *listeners = g_array_new(FALSE, FALSE, sizeof(struct listener));
  read_table(pid, "tcp", add_listener, listeners);
  read_table(pid, "tcp6", add_listener, listeners);
  return listeners;
}
