// Another process, seen through /proc without stopping it: its memory, its mappings and its files. All that
// comes from it is untrusted. A target stands for one program image: after an exec, open another.
// One thread at a time may use a target.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "trace/error.h"

typedef struct target target_t;
struct image;

struct mapping {
  uint64_t start, end, offset;
  uint64_t device, inode;
  bool executable, writable;
  const char *path;  // as the target sees it; "" when anonymous
};

// Fails when there is no such process or we may not read its mappings. Its memory may still be closed to us.
struct target *target_open(pid_t pid, GError **error);
void target_close(struct target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_t, target_close)

pid_t target_pid(const struct target *target);

// True only if all of it was read. Never reads a later process that has the same pid.
bool target_read(struct target *target, uint64_t address, void *buffer, size_t size);
// Reads up to the first unreadable page and returns how much that was.
size_t target_read_some(struct target *target, uint64_t address, void *buffer, size_t size);

// Reads the mappings again, which ends the life of earlier ones. Images stay valid until the target closes.
// Once the program is gone this is false, and the last mappings remain.
bool target_refresh(struct target *target);
const struct mapping *target_mappings(struct target *target, size_t *count);
const struct mapping *target_mapping_at(struct target *target, uint64_t address);

// The ELF file mapped at an address, even if deleted or visible only in the target's mount namespace, or
// NULL. An address in the process is the file's own virtual address plus *bias. The target owns the image.
struct image *target_image_at(struct target *target, uint64_t address, uint64_t *bias);

// Opens a regular file for reading, inside the target's root and with no more right than its user has.
// Never blocks on a FIFO or device. Returns a descriptor, or -1.
int target_open_file(struct target *target, const char *path);
