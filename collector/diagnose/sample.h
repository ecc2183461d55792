// One look at a thread, in names, and what that one look shows. It is reference-counted, and owns all that
// it points to.
#pragma once

#include "collector/diagnose/frames.h"

struct call {
  enum call_class class;
  const char *name;     // static
  const char *subject;  // a path, pipe or peer
  const char *child;    // the command of the thread's newest child, when it sleeps
};

// Each string may be NULL.
struct sample_facts {
  int64_t time_ns;
  int64_t weight_ns;  // the time that it stands for
  bool in_burst;      // of samples that stand for much more than their own stretch of time
  enum thread_state state;
  enum phase phase;
  bool in_wait;      // on its loop's descriptor, and able to block there
  size_t run_frame;  // the outermost uv_run among its frames; 0 if there is none
  struct call call;
  struct request request;
  const char *subject, *trigger, *task;  // as in struct stack
};

// Hashes of parts of the stack's memory, which show what has moved on between two samples; 0 if unknown.
struct sample_hashes {
  uint64_t call;      // the same while the user's code stays in one call to the runtime
  uint64_t callback;  // while one callback runs
  uint64_t chain;     // also through the queued callbacks that follow it, such as a promise's
};

struct sample {
  struct sample_facts facts;
  struct sample_hashes hashes;  // for its maker to fill in
  uint64_t key;                 // equal for samples that differ only in time, weight and hashes

  enum cause cause;
  const struct rule *rule;   // NULL if none matches
  const struct rule *maker;  // in garbage collection, the rule of the operation that it interrupted, if any
  const struct known_frame *culprit;    // may be NULL
  const struct known_frame *operation;  // what the user's code called in the runtime; may be NULL
  const char *package;                  // the dependency whose code was entered, under the culprit

  struct frame_table *table;
  size_t callees;  // the first frames: those of the runtime that the user's code called
  size_t stacked;  // those that are on the stack, rather than awaiting it
  size_t frame_count;
  const struct known_frame *frames[];  // innermost first
};

struct sample *sample_new(struct frame_table *table, const struct sample_facts *facts,
                          const struct frame *frames, size_t count);
struct sample *sample_ref(struct sample *sample);
void sample_unref(void *sample);

// Whether one of the first `count` frames has one of these marks.
bool sample_has_mark(const struct sample *sample, size_t count, unsigned marks);
// How many frames of the stack lie inside the application's innermost; all of them if it has none there.
size_t sample_inside_application(const struct sample *sample);
// Whether a frame is of the code that runs the loop, which is under every callback and to blame for none.
bool sample_runs_loop(const struct sample *sample, size_t index);
// For rulebooks: it sleeps on a pipe, and has a child.
bool sample_reads_from_child(const struct sample *sample);
