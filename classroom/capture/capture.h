// Turns what a run left behind into steps: the callbacks that it logged, its output, and the trace's real
// ticks.
#pragma once

#include "trace/steps.h"

// Why a run ended before the program did.
enum stop { STOP_NONE, STOP_TIME, STOP_CLIENT_DONE, STOP_CALLBACKS, STOP_RESOURCES, STOP_OUTPUT };

enum { CAPTURE_MAX_RESOURCES = 50 * 1000 };

struct capture {
  struct steps *steps;
  struct trace *trace;
  const char *output;  // all that the program printed
  size_t output_length, output_used;
  const char *client_output;  // or NULL
  int32_t pid;                // of the process whose steps these are; 0 for the first in the trace
  bool native;                // a C lesson
  int64_t loading_ns;         // when Node turned to the script
  int exit_status;
  int64_t limit_ns;
  enum stop stop;
  // The uncaught error, or else the call of process.exit.
  const char *error;
  bool rejection;  // the error was a promise's
  bool called_exit;
  struct place last_place;
  int64_t cut_short_ns;    // when that was
  struct place top_await;  // one that has not resumed
};

// Writes the preload and its settings into `folder`, and returns the preload's path, which the caller frees.
// The log's times count from origin_ns on CLOCK_MONOTONIC.
char *script_log_prepare(const char *folder, int64_t origin_ns, GError **error);
// Adds the sources and steps of a Node script.
void script_log_read(struct capture *capture, const char *folder, int64_t origin_ns);
// Adds those of a C lesson, which marks them in the trace as lessons/lesson.h describes.
void span_log_read(struct capture *capture, const char *name, const char *source);

// Gives `step` the output that no step has yet, up to that offset.
void capture_output(struct capture *capture, struct step *step, int64_t end);
// Adds the last step, and gives each step its tick and phase.
void capture_finish(struct capture *capture);
