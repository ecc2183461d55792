// The interactive viewer. It only reads the trace, so it is the same live and in replay.
#pragma once

#include "trace/error.h"

struct screen_options {
  const char *trace_path;
  const char *output_path;  // a second trace that holds only the command's output; NULL to read trace_path's
  bool temporary;           // the trace is removed afterwards, unless the user saves a copy
};

// Says why the viewer could not start on this terminal, so that nothing is launched in vain.
bool screen_check_terminal(GError **error);

// Shows the trace until q, Ctrl-C, SIGINT, SIGTERM or SIGHUP, and returns with the terminal restored.
// Ctrl-Z stops the caller's whole process group, so a recorder belongs in another.
bool screen_run(const struct screen_options *options, GError **error);
