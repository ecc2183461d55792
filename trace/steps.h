// The classroom's part of a trace: a program's source, and each callback that it queued or ran. They are
// added to a finished trace, in tables of their own.
#pragma once

#include "trace/reader.h"

enum {
  STEPS_MAX_CALLBACKS = 2000,
  STEPS_MAX_MOMENTS = 5000,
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

// What made a step run, where its queue does not say enough. A trace stores the names.
#define TRIGGERS(X)                          \
  X(NONE, "")                                \
  X(REACTION, "reaction")                    \
  X(REJECTION, "rejection")                  \
  X(FINALLY, "finally")                      \
  X(AFTER_FINALLY, "after finally")          \
  X(PASS_VALUE, "pass value")                \
  X(PASS_ERROR, "pass error")                \
  X(RESUME, "resume")                        \
  X(THROW, "throw")                          \
  X(YIELD, "yield")                          \
  X(ADOPT, "adopt")                          \
  X(ADOPTED, "adopted")                      \
  X(THENABLE, "thenable")                    \
  X(COMBINATOR, "combinator")                \
  X(ENGINE, "engine")                        \
  X(MODULE, "module")                        \
  X(MICROTASK, "microtask")                  \
  X(INTERVAL, "interval")                    \
  X(REQUEST, "request")                      \
  X(READABLE, "readable")                    \
  X(SAME_READ, "same read")                  \
  X(CONNECTION, "connection")                \
  X(CONNECT, "connect")                      \
  X(WRITE, "write")                          \
  X(CHILD, "child")                          \
  X(SIGNAL, "signal")                        \
  X(MESSAGE, "message")                      \
  X(NATIVE, "native")                        \
  X(LISTENER, "listener")                    \
  X(BEFORE_EXIT, "beforeExit")               \
  X(EXIT, "exit")                            \
  X(UNCAUGHT_EXCEPTION, "uncaughtException") \
  X(UNHANDLED_REJECTION, "unhandledRejection")
#define AS_TRIGGER(constant, name) TRIGGER_##constant,
enum trigger { TRIGGERS(AS_TRIGGER) TRIGGER_COUNT };

struct source_file {
  const char *path, *text;
};

// Sources and lines are counted from 1; 0 is unknown.
struct place {
  int64_t source, line, last_line;
};

struct step {
  enum queue queue;
  enum trigger trigger;
  const char *name;
  const char *detail;    // what it waits for, such as "listening"; or NULL
  int64_t housekeeping;  // 1 if it is Node's own, and none of the script's code runs in it
  int64_t handle;        // the same for all the callbacks of one descriptor, or UNMEASURED
  struct place code;
  struct place site;  // the line that scheduled it
  const char *api;    // what that line called, or NULL
  int64_t delay_ms;   // a timer's, or UNMEASURED
  int64_t due_ms;     // a timer's, on libuv's clock; or UNMEASURED
  // UNMEASURED where it did not happen: a step that was queued need not have run.
  int64_t queued_ns, cleared_ns, start_ns, end_ns;
  const char *output;  // what was printed since the step before ended
  // From the ticks of `loop`. Tick 0 is the time before the first.
  int64_t loop, tick;
  enum phase phase;
  int64_t slept_ns;  // in epoll, since the step before
};

enum moment_kind {
  MOMENT_LINE,
  MOMENT_CALL,  // the first line of a function
  MOMENT_BACK,  // the first line in a caller, after a return or an await
  MOMENT_RETURN,
  MOMENT_AWAIT,
  MOMENT_RESUME,
  MOMENT_HOT,  // the function is followed no further
  MOMENT_KINDS,
};

// The script is about to run a line. It belongs to the step that last started before it.
struct moment {
  enum moment_kind kind;
  int64_t time_ns;
  struct place place;
  const char *stack;     // a line for each call, innermost first: "name:line", or a name alone
  int64_t output_bytes;  // printed since the program began
};

struct steps {
  GArray *sources;  // struct source_file
  GArray *list;     // struct step
  GArray *moments;  // struct moment, in time order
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
const char *trigger_name(enum trigger trigger);
enum trigger trigger_named(const char *name);  // TRIGGER_NONE likewise
const char *moment_kind_name(enum moment_kind kind);
enum moment_kind moment_kind_named(const char *name);  // MOMENT_LINE likewise
