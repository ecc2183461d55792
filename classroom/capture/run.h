// Runs one program for the classroom under the recorder, and adds its steps to the trace.
#pragma once

#include "classroom/playback/playback.h"

#define RUN_DEFAULT_LIMIT_NS (10 * NS_PER_S)
#define RUN_GET_NODE "install Node 18 or later ('sudo apt install nodejs', or from https://nodejs.org)"

struct run_options {
  const char *folder;      // a scratch folder
  const char *script;      // a path, or else
  const char *c_lesson;    // the name of a built-in source, whose program make has built
  char *const *arguments;  // these three end in NULL, and may be NULL
  char *const *environment, *const *client;
  const char *trace_path;  // NULL to keep it in `folder`
  bool force;
  int64_t limit_ns;
};

bool run_has_node(void);
// The playback stays usable after `folder` is removed.
struct playback *run_capture(const struct run_options *run, GError **error);
