// The clients and the measuring for connections.c.
#pragma once

#include <stdbool.h>

struct server {
  const char *name;
  void (*serve)(int listener);
};

// Prints a table with a row for each server, which it runs by starting
// this program again with the server's name. Given that `name`, it
// becomes the server. The list ends with {0}.
void crowd_compare(const struct server *servers, const char *name);
