#include "collector/source/ring_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/proc/proc.h"
#include "collector/proc/procfs.h"

int ring_file_find(pid_t pid) {
  g_autoptr(GArray) descriptors = procfs_find_descriptors(pid, "/memfd:" RING_NAME " (deleted)", 1);
  if (!descriptors->len) return -1;
  // A fork that has yet to use epoll has its parent's descriptor, but no mapping.
  g_autoptr(proc_t) proc = proc_open(pid, NULL);
  g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, g_array_index(descriptors, int, 0));
  int handle = proc ? open(path, O_PATH | O_CLOEXEC) : -1;
  struct stat file;
  size_t count = 0;
  const struct mapping *mappings =
      handle >= 0 && fstat(handle, &file) == 0 ? proc_mappings(proc, &count) : NULL;
  for (size_t index = 0; index < count; index++)
    if (mappings[index].inode == file.st_ino && mappings[index].device == file.st_dev &&
        g_str_has_prefix(mappings[index].path, "/memfd:"))
      return handle;
  if (handle >= 0) close(handle);
  return -1;
}

// A description of our own holds the lock, which so goes when we do. The seals keep the file from shrinking
// under us, and show that it is memory.
struct ring *ring_file_map(int handle, int *fd) {
  g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);
  struct stat file;
  *fd = fstat(handle, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == sizeof(struct ring)
            ? open(path, O_RDWR | O_CLOEXEC)
            : -1;
  close(handle);
  int seals = *fd >= 0 ? fcntl(*fd, F_GET_SEALS) : -1;
  struct ring *ring = seals >= 0 && seals & F_SEAL_SHRINK && flock(*fd, LOCK_EX | LOCK_NB) == 0
                          ? mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0)
                          : MAP_FAILED;
  if (ring != MAP_FAILED && ring->version == RING_VERSION) return ring;
  if (ring != MAP_FAILED) munmap(ring, sizeof *ring);
  if (*fd >= 0) close(*fd);
  return NULL;
}

bool ring_file_is_free(int handle) {
  int fd;
  struct ring *ring = ring_file_map(handle, &fd);
  if (ring) ring_file_unmap(ring, fd);
  return ring != NULL;
}

void ring_file_unmap(struct ring *ring, int fd) {
  munmap(ring, sizeof *ring);
  close(fd);
}
