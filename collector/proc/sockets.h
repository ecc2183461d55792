// The sockets of a process's network namespace.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { ENDPOINT_TEXT_SIZE = 64 };

struct endpoint {
  uint8_t family;
  uint16_t port;
  uint32_t address[4];
};

struct inet_socket {
  uint64_t inode;
  struct endpoint local, remote;
  bool listens, closed_by_peer;
  int32_t unread;     // bytes; for a listener, the connections that it has yet to accept
  int32_t unsent;     // bytes that the peer has yet to acknowledge
  int64_t silent_ns;  // since it last received; UNMEASURED in another namespace than ours
};

// The inode in a descriptor's link, or 0 if that is not a socket.
uint64_t sockets_inode(const char *link);
uint64_t sockets_inode_of(pid_t pid, int fd);
// "127.0.0.1:5432", or without the port "127.0.0.1". Returns `text`.
const char *endpoint_text(const struct endpoint *endpoint, bool with_port, char text[ENDPOINT_TEXT_SIZE]);

// TCP sockets, as struct inet_socket by inode. The caller unrefs the table. The first takes microseconds; the
// second a millisecond, and more with every connection.
GHashTable *sockets_list_listeners(pid_t pid);
GHashTable *sockets_list_all(pid_t pid);
static inline const struct inet_socket *sockets_find(GHashTable *sockets, uint64_t inode) {
  return g_hash_table_lookup(sockets, GSIZE_TO_POINTER(inode));
}

// False unless it is a TCP or UDP socket. It may take as long as sockets_list_all.
bool sockets_describe(pid_t pid, int fd, uint64_t inode, struct inet_socket *socket);
// The inodes, as uint64_t, of what an epoll descriptor watches. The caller frees the array.
GArray *sockets_watched_by(pid_t pid, int epoll_fd);
// Whether it watches a TCP or local socket whose peer has closed it, and which is so always ready.
bool sockets_watch_closed_peer(pid_t pid, int epoll_fd);
