// The classroom as a whole: runs what was asked for, and teaches from it.
#pragma once

#include "classroom/show/show.h"

struct classroom_options {
  const char *subject;     // a lesson, a script or a kept trace; NULL to pick lessons from a list
  char *const *arguments;  // the script's; ends in NULL
  const char *client;      // a shell command, or NULL
  int64_t limit_ns;        // 0 for the default
  const char *trace_path;  // NULL to keep none
  bool force;
  bool lines, hiding;  // as in struct show
  const char *folder;  // for scratch files, which the caller removes
};

void classroom_list_lessons(FILE *stream);
// Clear the show whether or not this succeeds. It stays usable after the folder is removed.
bool classroom_prepare(const struct classroom_options *options, struct show *show, GError **error);
// On the terminal, until the class quits. The script may be edited and run again meanwhile.
bool classroom_teach(const struct classroom_options *options, struct stepper_options stepper, GError **error);
