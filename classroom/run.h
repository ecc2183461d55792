// Runs one program for the classroom under the recorder, and adds its steps to the trace.
#pragma once

#include "classroom/playback.h"

struct learn_run {
  const char *folder;      // an empty scratch folder, but for a lesson's files
  const char *script;      // a path, or else
  const char *c_lesson;    // the name of a built-in source, whose program make has built
  char *const *arguments;  // these three end in NULL, and may be NULL
  char *const *environment, *const *client;
  const char *trace_path;  // NULL to keep it in `folder`
  bool force;
  int64_t limit_ns;
};

// The playback stays usable after `folder` is removed.
struct playback *learn_run(const struct learn_run *run, GError **error);
