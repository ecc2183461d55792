// The processes of one recording, and the passes that carry their events into the trace.
#pragma once

#include <uv.h>

#include "collector/record/recorder.h"
#include "collector/tracee/tracee.h"

struct session {
  const struct recorder_options *options;
  struct context context;
  uv_loop_t loop;
  GHashTable *tracees;  // by pid
  struct ebpf *ebpf;    // NULL until some process needs it
  int exits;            // readable once a tracee has exited
  bool exits_due;       // it is
  pid_t first_pid;      // the process whose end is the recording's ending
  char *ending;
  int64_t start_cpu_ns, commit_ns;
  int64_t sampling_debt_ns;  // how far what sampling has cost is past its share
};

void session_init(struct session *session, const struct recorder_options *options);
void session_clear(struct session *session);

struct tracee *session_find(const struct session *session, pid_t pid);
// Opens a process, ending any tracee that had its pid. It has no source yet.
struct tracee *session_add(struct session *session, pid_t pid, enum source source, GError **error);
// For one that has exited, or for which no source was found.
void session_remove(struct session *session, struct tracee *tracee, int64_t ns);
// Ends every tracee with the recording.
void session_remove_all(struct session *session);
// Notes how a process ended, for its row and perhaps for the recording.
void session_note_exit(struct session *session, pid_t pid, int wait_status);

// One pass over every tracee, though idle ones only if a commit is due. Returns when the next is due.
int64_t session_pass(struct session *session);
bool session_commit(struct session *session, GError **error);
// Brings the recording's own figures up to date, and passes on the news of episodes that are committed.
void session_update_recording(struct session *session);
void session_tell_news(struct session *session);
