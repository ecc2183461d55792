// The TCP and UDP sockets of a process's network namespace.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// The inode in a descriptor's link, or 0 if that is not a socket.
uint64_t sockets_inode(const char *link);
// Writes "127.0.0.1:5432", or "" if the socket is not a connected TCP or UDP one. It may read a line for
// every connection.
void sockets_find_peer(pid_t pid, int fd, uint64_t inode, char *peer, size_t size);

struct listener {
  uint64_t inode;
  int32_t waiting;  // connections that it has yet to accept
};
// Its cost does not grow with the number of connections. The caller frees the array.
GArray *sockets_list_listeners(pid_t pid);
bool sockets_has_closed_peer(pid_t pid);
