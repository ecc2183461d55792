// The small files of /proc. A process may end at any moment, so every function here may find nothing.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Reads /proc/FORMAT into a NUL-terminated buffer. Returns its length, or -1 with errno set.
ssize_t procfs_read(char *buffer, size_t size, const char *format, ...) G_GNUC_PRINTF(3, 4);
// The same for a link. The caller frees it; NULL if there is none.
char *procfs_link(const char *format, ...) G_GNUC_PRINTF(1, 2);
// The numbered entries of a folder, as ints, up to `limit` of them. The caller frees the array.
GArray *procfs_list(size_t limit, const char *format, ...) G_GNUC_PRINTF(2, 3);

// What follows "NAME:" on a line of text such as /proc/PID/status, or "" if there is no such line.
const char *procfs_field(const char *text, const char *name);
// The last number on that line: for NSpid, the id in the innermost namespace. -1 if there is none.
int64_t procfs_last_number(const char *text, const char *name);

struct procfs_stat {
  char state;
  pid_t parent;
  int64_t cpu_ticks, start_ticks, major_faults, resident_pages;
};
bool procfs_stat(pid_t pid, struct procfs_stat *stat);

// The children of all its threads, as ints. The caller frees the array.
GArray *procfs_children(pid_t pid);
GArray *procfs_thread_children(pid_t pid, pid_t tid);  // oldest first
// The command line as its words; empty for a kernel thread. The caller frees it with g_strfreev.
char **procfs_arguments(pid_t pid);
// The command line, with secrets masked. The caller frees it.
char *procfs_command(pid_t pid);
// Up to `limit` descriptors whose links begin with `prefix`, among its first few thousand. The caller frees
// the array.
GArray *procfs_find_descriptors(pid_t pid, const char *prefix, size_t limit);
// Each is UNMEASURED if it cannot be read, or if there is no limit.
int64_t procfs_count_descriptors(pid_t pid);
int64_t procfs_descriptor_limit(pid_t pid);
// What a time namespace adds to the machine's CLOCK_MONOTONIC for a process.
int64_t procfs_monotonic_offset(pid_t pid);
bool procfs_shares_namespace(pid_t pid, const char *name);
bool procfs_is_thread_of(pid_t pid, pid_t tid);

#define PROCFS_EPOLL "anon_inode:[eventpoll]"
