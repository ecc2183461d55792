// A recorded run, ready to be stepped through: what stood where after each step, and why the step ran.
#pragma once

#include "trace/steps.h"

enum { SCENE_MAX_ENTRIES = 12, SCENE_MAX_WORKERS = 16 };

struct listing {
  char *name;    // the file's, without its folder
  char **lines;  // with tabs expanded
  int count, width;
};

struct playback {
  struct trace *trace;
  struct steps *steps;
  size_t count;                    // the steps that ran, which come first: at least 1
  const struct loop_status *loop;  // NULL if no loop was seen
  GArray *listings;                // struct listing, one for each source
  GArray *work;                    // struct work
  int workers;                     // 0 when the pool was never used
  bool native;                     // a C program
  bool loopless;                   // a C program with no callbacks, only functions that main calls
  bool timers_first;               // in a tick, as in libuv up to 1.44
  char *runtime;                   // "node 22.24.0, libuv 1.51.0"
};

struct waiting {
  size_t steps[SCENE_MAX_ENTRIES];  // the first few, as indices of steps
  size_t shown, total;
};

// How things stand when a step has just ended.
struct scene {
  struct waiting queues[QUEUE_WAITING_COUNT];
  const char *workers[SCENE_MAX_WORKERS];  // the kind of work that each runs, or NULL
  int work_queued, work_finished;
};

// Fails for a trace that holds no steps.
struct playback *playback_open(const char *path, GError **error);
void playback_free(struct playback *playback);

const struct step *playback_step(const struct playback *playback, size_t index);
void playback_scene(const struct playback *playback, size_t index, struct scene *scene);
// The listing that a place is in, or NULL.
const struct listing *playback_listing(const struct playback *playback, struct place place);
// The pool's work that this step was the callback of, or NULL.
const struct work *playback_work(const struct playback *playback, size_t index);
// Whether programs of this kind have that queue.
bool playback_has_queue(const struct playback *playback, enum queue queue);
// The phase at that position in a tick, from 0 to PHASE_COUNT - 1.
enum phase playback_phase(const struct playback *playback, int position);

bool loop_runs_timers_first(struct trace *trace, const struct loop_status *loop);

// Text that the caller frees. A title is a step's name, or a word for the last; a label adds a timer's delay.
char *playback_why(const struct playback *playback, size_t index);
char *step_where(const struct step *step);  // "the poll phase of tick 2"
char *step_label(const struct step *step);
const char *step_title(const struct step *step);
