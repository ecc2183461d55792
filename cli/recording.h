// The options that the commands which record share: the target, and how to trace it.
#pragma once

#include "cli/command.h"
#include "collector/record/recorder.h"

// Declare with g_auto(scoped_recording), zeroed.
typedef struct recording_request {
  // As typed.
  char **pids, **source_maps, **application;
  char *match, *runtime, *output, *duration, *threshold, *budget, *keep, *max_size;
  gboolean force, ebpf, keep_arguments;

  GArray *pid_numbers;
  char **runtimes;
  struct recorder_options options;
} scoped_recording;

#define KEEP_ARGUMENTS_OPTION(flag)                                                                        \
  {                                                                                                        \
    "keep-arguments", 0, 0, G_OPTION_ARG_NONE, &(flag), "Keep whole command lines; they may hold secrets", \
        NULL                                                                                               \
  }

// Parses the target options, those for a trace unless the recording is an instant, and `more`, which may be
// NULL. Fills in `options`, which has no target if none was given.
bool recording_parse(struct recording_request *request, const struct command *command,
                     const GOptionEntry *more, int argc, char **argv, GError **error);
bool recording_has_target(const struct recording_request *request);
void recording_add_pid(struct recording_request *request, pid_t pid);
void recording_clear(struct recording_request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_recording, recording_clear)
