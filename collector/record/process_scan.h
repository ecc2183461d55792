// Keeps track of which of the machine's processes are followed: those that were asked for, and their
// descendants. A scan costs in step with how many processes are new or have run, and next to nothing while
// none are.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process_scan;

struct process_scan_client {
  void *context;
  bool (*matches)(void *context, pid_t pid);  // may be NULL
  bool (*is_traced)(void *context, pid_t pid);
  // For a followed process that is not traced: at once, and again when it has run.
  void (*offer)(void *context, pid_t pid);
};

struct process_scan *process_scan_new(const struct process_scan_client *client);
void process_scan_free(struct process_scan *scan);
// Follows a process and its descendants, from the next scan on.
void process_scan_add(struct process_scan *scan, pid_t pid);
void process_scan_run(struct process_scan *scan);
// Whether a process is one that was added, or a descendant of one, and not only a match.
bool process_scan_was_named(const struct process_scan *scan, pid_t pid);
