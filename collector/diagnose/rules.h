// What diagnosis must be told of a runtime: how each cause shows in a sample, and what to do about it.
#pragma once

#include "trace/model.h"

struct sample;

// What a thread's system call amounts to.
enum call_class {
  CALL_NONE,
  CALL_FILE,
  CALL_NETWORK,
  CALL_WRITE,       // to a pipe, terminal or socket
  CALL_PAGE_FAULT,  // no call: it sleeps until a page has been read in
  CALL_CHILD,
  CALL_WAIT,
};

// A sample matches by any one of `call`, `functions`, `files` and `test`. The two lists, "one|two", hold
// parts of names, and are tried on the sample's callees.
struct rule {
  enum cause cause;
  enum call_class call;
  const char *functions, *files;
  bool (*test)(const struct sample *sample);
  const char *label;   // what people call it; without one, that is the function that was called
  const char *advice;  // may be NULL
};

// The parts that a frame can play. A rulebook may use the bits from MARK_OWN up for its tests.
enum mark {
  MARK_DELIVERS = 1 << 0,    // hands an event to scripts, so what lies outside it is no cause of their work
  MARK_DISPATCHES = 1 << 1,  // calls one callback after another
  MARK_CHAINS = 1 << 2,      // does so for a queue that must be empty before the loop goes on
  MARK_HANDS_ON = 1 << 3,    // lies between such a queue and its callback
  MARK_PARKS = 1 << 4,       // is how a worker thread waits for its next job
  MARK_HELPER = 1 << 5,      // of a dependency that only runs other code, as a compiler's helpers do
  MARK_STARTS = 1 << 6,      // is how a server loads or unloads its application, while it serves nobody
  MARK_OWN = 1 << 8,
};

// What was found, for choosing advice. Each string may be NULL.
struct circumstances {
  enum cause cause;
  const struct rule *rule;  // NULL for plain computing, and where no sample decided the cause
  enum phase phase;
  const char *operation;  // of the runtime or a system library: "pbkdf2Sync"
  const char *package;    // the dependency in which the time went
  bool has_culprit;       // in the application
  bool repeated;          // the operation was called many times, rather than once at length
  bool on_main_thread;
};

enum { RULEBOOK_MAX_RULES = 64 };

struct rulebook {
  const struct rule *rules;  // the first that matches a sample decides it
  size_t rule_count;
  // Each of these may be NULL. The first two are called once for each distinct frame.
  unsigned (*mark)(const struct frame *frame);
  // What people call a function of the runtime, to be freed; NULL if it is only glue.
  char *(*name_operation)(const struct frame *frame);
  // Advice, to be freed: "" if there is none that is sound, NULL to leave it to the rule or the cause.
  char *(*advise)(const struct circumstances *circumstances);
};

// Whether text holds one of the parts of "one|two". NULL holds none.
bool holds_any(const char *text, const char *parts);
