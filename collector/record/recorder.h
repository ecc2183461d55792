// A whole recording: launches or attaches, writes the trace until the end comes, and says how it ended.
#pragma once

#include <sys/types.h>

#include "trace/writer.h"

enum recorder_output {
  OUTPUT_INHERIT,  // the command keeps our standard streams
  OUTPUT_CAPTURE,  // its output goes to `output_path`, or to the trace itself when that is NULL
};

// A budget that allows the tracepoints alone.
#define BUDGET_NO_UPROBES (-1.0)

// Zero is the default of every field. Give `command`, or else `pids`, `match` or both.
struct recorder_options {
  struct trace_writer_options trace;
  char *const *command;      // ends in NULL
  char *const *environment;  // further NAME=VALUE pairs for the command; ends in NULL
  const pid_t *pids;
  size_t pid_count;
  const char *match;            // a regular expression for command lines; "" matches all
  const char *const *runtimes;  // narrows `match` to the runtimes with these names; ends in NULL
  int64_t duration_ns;
  int64_t threshold_ns;
  double budget;     // the share of a core that attaching may cost the machine;  INFINITY probes everything
  bool always_ebpf;  // even for a process that has the library
  const char *const *source_map_folders;
  const char *const *application;  // paths that are the application's, whatever the rules say; ends in NULL
  enum recorder_output output;
  const char *output_path;  // a second trace, which holds the output alone

  bool wraps;    // we stand in for the command: it gets our signals, and we stay until it ends
  bool instant;  // for a dump: look for a moment, with no eBPF, and end
  int stop_fd;  // a byte from it ends the recording; so does its end, which leaves a launched command running

  void *context;
  // The trace exists and the targets are being traced. Returning false ends the recording with that error.
  bool (*on_ready)(void *context, GError **error);
  // A stall or fault is in the trace: once when it is first diagnosed if it is still going on, once at its
  // end.
  void (*on_episode)(void *context, int64_t episode, bool ended);
  // Less will be traced than was asked for.
  void (*on_warning)(void *context, const char *what, const char *why);
  // The recording has failed, but the command that we wrap runs on, and we wait for it.
  void (*on_failure)(void *context, const GError *error);
  // The trace is about to be closed, and becomes one file if its readers have closed first.
  void (*on_closing)(void *context);
};

struct recorder_result {
  int exit_status;  // a launched command's, as a shell reports it; 0 if attached, or if we ended it
  size_t loops;
};

// Returns when the targets have ended, the duration has passed, or SIGINT, SIGTERM or SIGHUP has come that
// was not for a wrapped command. It fills in the result even when it fails.
bool recorder_run(const struct recorder_options *options, struct recorder_result *result, GError **error);
