// Another process, seen through /proc without stopping it: its memory, its mappings and its files. All that
// comes from it is untrusted. A `struct proc` stands for one program image: after an exec, open another.
// One thread at a time may use it.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "trace/error.h"

typedef struct proc proc_t;
struct image;

struct mapping {
  uint64_t start, end, offset;
  uint64_t device, inode;
  bool executable, writable;
  const char *path;  // as the process sees it; "" when anonymous
};

// Fails when there is no such process or we may not read its mappings. Its memory may still be closed to us.
struct proc *proc_open(pid_t pid, GError **error);
void proc_close(struct proc *proc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(proc_t, proc_close)

pid_t proc_pid(const struct proc *proc);

// True only if all of it was read. Never reads a later process that has the same pid.
bool proc_read(struct proc *proc, uint64_t address, void *buffer, size_t size);
// Reads up to the first unreadable page and returns how much that was.
size_t proc_read_some(struct proc *proc, uint64_t address, void *buffer, size_t size);
// Reads `size` bytes from each address into consecutive places, with one system call. Returns how many it
// read before the first that it could not. It goes by pid, which may be a later process's by now, so its
// bytes are only for comparing with what is known.
size_t proc_read_each(struct proc *proc, const uint64_t *addresses, size_t count, void *buffer, size_t size);

// Reads the mappings again, which ends the life of earlier ones. Images stay valid until the process closes.
// Once the program is gone this is false, and the last mappings remain.
bool proc_refresh(struct proc *proc);
// Changes whenever the mappings are read.
uint64_t proc_mappings_version(const struct proc *proc);
const struct mapping *proc_mappings(struct proc *proc, size_t *count);
const struct mapping *proc_mapping_at(struct proc *proc, uint64_t address);

// The ELF file mapped at an address, even if deleted or visible only in the process's mount namespace, or
// NULL. An address in the process is the file's own virtual address plus *bias. The process owns the image.
struct image *proc_image_at(struct proc *proc, uint64_t address, uint64_t *bias);

// Opens a regular file for reading, inside the process's root and with no more right than its user has.
// Never blocks on a FIFO or device. Returns a descriptor, or -1.
int proc_open_file(struct proc *proc, const char *path);
// Whether its root has anything by that name, be it readable or not.
bool proc_has_file(struct proc *proc, const char *path);
// The absolute path of a file that its command line names, with links followed if it can be opened. The
// caller frees it.
char *proc_resolve_argument(struct proc *proc, const char *argument);

// A variable of the environment that it was started with, or NULL. The caller frees it.
char *proc_variable(struct proc *proc, const char *name);
// When it started, in microseconds since 1970; 0 if it has ended.
int64_t proc_started_us(struct proc *proc);
