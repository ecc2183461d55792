// The processes of one recording, each with its tracee and its feed, and what they share.
#pragma once

#include <uv.h>

#include "collector/record/recorder.h"
#include "collector/source/feed.h"
#include "trace/each.h"

struct member {
  struct tracee *tracee;
  struct feed *feed;
  int exit_fd;
  bool exited;
};

struct roster {
  const struct recorder_options *options;
  struct clock clock;
  struct ledger ledger;
  struct tracee_setup setup;
  uv_loop_t loop;
  GHashTable *members;  // by pid
  struct ebpf *ebpf;    // NULL until some process needs it
  int exits;            // readable once a member has exited
  bool exits_due;       // it is
  pid_t first_pid;      // the process whose end is the recording's ending
  char *ending;
  int64_t start_cpu_ns, commit_ns;
};

void roster_init(struct roster *roster, const struct recorder_options *options);
void roster_clear(struct roster *roster);

struct member *roster_find(const struct roster *roster, pid_t pid);
// Opens a process, ending any member that had its pid. NULL if it is gone, or closed to us.
struct member *roster_add(struct roster *roster, pid_t pid, enum source source, int64_t start_ns);
// Follows each roster_add. With no feed, the member is removed and this is false.
bool roster_feed(struct roster *roster, struct member *member, struct feed *feed);
// For one that has exited, or become another program.
void roster_remove(struct roster *roster, struct member *member, int64_t ns);
// Ends every member with the recording.
void roster_remove_all(struct roster *roster);
// Notes how a process ended, for its row and perhaps for the recording.
void roster_note_exit(struct roster *roster, pid_t pid, int wait_status);
