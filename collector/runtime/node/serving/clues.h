// Gathers what some running or waiting code holds: requests, and the resolvers of promises.
//
// Almost anything can be reached from a long-lived object, such as a server or a pool. So only links that tie
// code to one piece of work are followed: its arguments, and captured variables that are never assigned
// again.
#pragma once

#include "collector/runtime/node/serving/request.h"
#include "collector/runtime/node/v8/task.h"

#define MAX_CLUE_REQUESTS 8

struct clues {
  struct v8_heap *heap;
  const struct v8_task *task;
  int reads_left;
  bool closed;    // nearer code has named the request, so another is ignored
  bool too_many;  // there were more candidates than could be compared
  size_t sightings, count;
  struct http_request requests[MAX_CLUE_REQUESTS];
  // The latest two arguments that led to a request, since one and its response are passed from call to call.
  struct passed_request {
    uint64_t word;
    struct http_request request;
  } passed[2];
};

// What a search came across besides requests. Either may be nothing.
struct held {
  struct v8_object promise;    // which is awaited, and whose resolver the code has
  struct v8_object generator;  // a plain one that stands for an async function, as older compilers make them
};

struct clues clues_begin(struct v8_heap *heap, const struct v8_task *task);

// Looks for requests among the `this` and arguments of one call of a function, which may be given as 0.
void clues_from_arguments(struct clues *clues, uint64_t function, const uint64_t *words, size_t count);
// Looks in the callbacks of those that are operations, such as a query.
struct held clues_from_operations(struct clues *clues, const uint64_t *words, size_t count);
// Looks in the callback of an operation.
struct held clues_from_callback(struct clues *clues, struct v8_object callback);
// Looks in functions and contexts, and in the functions that those have captured.
struct held clues_from_closures(struct clues *clues, const struct v8_object *objects, size_t count);
// The same for the handlers of a `then`, which may be what drives a generator.
struct held clues_from_handlers(struct clues *clues, struct v8_object on_fulfilled,
                                struct v8_object on_rejected);

// Whether there is one request, and nothing more to learn of it.
bool clues_complete(struct clues *clues);
// None if the clues disagree.
struct request clues_request(struct clues *clues, GStringChunk *strings);
