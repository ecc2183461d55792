// The memory file that holds a probe's ring: finding it in a process, and mapping it for one collector at a
// time.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "probe/ring.h"

// A descriptor for the ring of a running process, or -1 if it has none that we may open.
int ring_file_find(pid_t pid);

// Both close `handle`. NULL or false if it is no ring of this version, or another collector is reading it.
struct ring *ring_file_map(int handle, int *fd);
bool ring_file_is_free(int handle);
void ring_file_unmap(struct ring *ring, int fd);
