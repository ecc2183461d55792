// A profile added up by function, by request and by package. Its strings and frames are the trace's.
#pragma once

#include "trace/reader.h"

struct function_time {
  const struct frame *frame;  // at the line that took most of its time
  int64_t self_ns;            // while it was the innermost frame
  int64_t total_ns;           // while it was anywhere on the stack, or awaiting it
  // While it was the culprit: the application's innermost frame, or with none the way into the package at
  // work. So this counts what it called in libraries and the runtime, and no time is counted twice.
  int64_t culprit_ns;
  const struct frame *callee;  // what it called or awaited for most of culprit_ns, or NULL
  int64_t callee_ns;
};

struct request_time {
  int64_t id;                     // NO_REQUEST for the time that served none
  const struct request *request;  // NULL for that
  int64_t time_ns;
};

struct package_time {
  const char
      *name;  // or, in brackets, "(application)", "(runtime)", "(garbage collection)" or "(unreadable)"
  int64_t time_ns;
};

// Declare with g_auto(scoped_profile).
typedef struct profile {
  int64_t samples, total_ns;
  int64_t blameless_ns;  // with no culprit: the runtime's own work, and stacks that could not be read
  // The innermost function for most of that time, or NULL; and for how long.
  const struct frame *blameless_leaf;
  int64_t blameless_leaf_ns;
  GArray *functions;  // struct function_time, by culprit_ns and then total_ns
  GArray *requests;   // struct request_time, most first
  GArray *packages;   // struct package_time, most first
} scoped_profile;

struct profile profile_sum(struct trace *trace, const GArray *entries);  // as trace_profile gives them
void profile_clear(struct profile *profile);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_profile, profile_clear)
