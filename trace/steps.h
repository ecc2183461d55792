// The classroom's part of a trace: a program's source, and each callback that it queued or ran. They are
// added to a finished trace, in tables of their own.
#pragma once

#include "trace/reader.h"

enum {
  STEPS_MAX_CALLBACKS = 2000,
  STEPS_MAX_OUTPUT_BYTES = 1000 * 1000,
};

// What a step came from. Those that a callback can wait in are in the order in which they are shown.
enum queue {
  QUEUE_NEXT_TICK,
  QUEUE_PROMISES,
  QUEUE_TIMERS,
  QUEUE_IDLE,
  QUEUE_PREPARE,
  QUEUE_IO,
  QUEUE_IMMEDIATES,
  QUEUE_CHECK,
  QUEUE_CLOSING,
  QUEUE_WAITING_COUNT,
  QUEUE_MAIN = QUEUE_WAITING_COUNT,  // the script's top level, or a C function that main calls
  QUEUE_PROCESS,                     // a listener on `process`, such as for 'exit'
  // The last step is one of these, and its name says in a sentence how the run ended.
  QUEUE_EXIT,
  QUEUE_ERROR,    // an uncaught error, or a status other than 0
  QUEUE_SERVED,   // a server whose client is done
  QUEUE_STOPPED,  // by a limit or a signal
  QUEUE_COUNT,
};

struct source_file {
  const char *path, *text;
};

// Sources and lines are counted from 1; 0 is unknown.
struct place {
  int64_t source, line, last_line;
};

struct step {
  enum queue queue;
  const char *name;
  struct place code;
  struct place site;  // the line that scheduled it
  const char *api;    // what that line called, or NULL
  int64_t delay_ms;   // a timer's, or UNMEASURED
  // UNMEASURED where it did not happen: a step that was queued need not have run.
  int64_t queued_ns, cleared_ns, start_ns, end_ns;
  const char *output;  // what was printed since the step before ended
  // From the ticks of `loop`. Tick 0 is the time before the first.
  int64_t loop, tick;
  enum phase phase;
  int64_t slept_ns;  // in epoll, since the step before
};

struct steps {
  GArray *sources;  // struct source_file
  GArray *list;     // struct step
  GStringChunk *strings;
};

struct steps *steps_new(void);
void steps_free(struct steps *steps);
// A copy in valid UTF-8 that lasts as long as `steps`. A negative length means up to the NUL; NULL stays
// NULL.
const char *steps_keep(struct steps *steps, const char *text, gssize length);
// A new step with nothing measured. The pointer lasts until the next is added.
struct step *steps_add(struct steps *steps, enum queue queue, const char *name);
struct step *steps_at(const struct steps *steps, size_t index);
// Puts those that ran first, in the order in which they did, and returns how many they are.
size_t steps_sort(struct steps *steps);

bool steps_append(const struct steps *steps, const char *trace_path, GError **error);
// NULL if the trace has none. Places in it are valid, and its names and output are not NULL.
struct steps *steps_read(struct trace *trace);

const char *queue_name(enum queue queue);
enum queue queue_named(const char *name);  // QUEUE_IO if there is none of that name
