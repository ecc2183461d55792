// A recorded run, ready to be stepped through.
#pragma once

#include "trace/steps.h"

enum { PLAYBACK_MAX_WORKERS = 16 };

struct listing {
  char *name;    // the file's, without its folder
  char **lines;  // with tabs expanded
  int count, width;
};

// What follows for a step from all the others.
struct step_notes {
  char *title;   // its name, told apart from others of that name; a word for the last step
  char *label;   // for its queue: shorter, with what it waits for, and unlike any that waits with it
  size_t cause;  // the step that queued it, or its own index
  const struct moment *moments;
  size_t moment_count;
  size_t printed_before;  // bytes of output
};

struct playback {
  struct trace *trace;
  struct steps *steps;
  size_t count;                    // the steps that ran, which come first: at least 1
  struct step_notes *notes;        // one for each step, run or not
  bool has_housekeeping;           // among the steps that ran
  const struct loop_status *loop;  // NULL if no loop was seen
  GArray *listings;                // struct listing, one for each source
  GArray *work;                    // struct work
  int workers;                     // 0 when the pool was never used
  bool native;                     // a C program
  bool loopless;                   // a C program with no callbacks, only functions that main calls
  bool timers_first;               // in a tick, as in libuv up to 1.44
  char *runtime;                   // "node 22.24.0, libuv 1.51.0"
};

// Fails for a trace that holds no steps.
struct playback *playback_open(const char *path, GError **error);
void playback_free(struct playback *playback);

const struct step *playback_step(const struct playback *playback, size_t index);
// How many bytes of a step's output had been printed by one of its moments.
size_t playback_printed(const struct playback *playback, size_t index, const struct moment *moment);
// The listing that a place is in, or NULL.
const struct listing *playback_listing(const struct playback *playback, struct place place);
// The pool's work that this step was the callback of, or NULL.
const struct work *playback_work(const struct playback *playback, size_t index);
// Whether programs of this kind have that queue.
bool playback_has_queue(const struct playback *playback, enum queue queue);
// The phase at that position in a tick, from 0 to PHASE_COUNT - 1.
enum phase playback_phase(const struct playback *playback, int position);

bool loop_runs_timers_first(struct trace *trace, const struct loop_status *loop);
