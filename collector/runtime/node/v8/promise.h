// Promises, and the async functions and handlers that wait for them. V8 walks the same links for the `async`
// lines of an error's stack.
#pragma once

#include "collector/runtime/node/v8/code.h"

// One `await` or `then` of a promise. What it does not have is nothing.
struct v8_waiter {
  struct v8_object generator;                  // the async function or generator that awaits
  struct v8_object on_fulfilled, on_rejected;  // or else the handlers, where written in JavaScript
  struct v8_object promise;                    // that it will settle in turn
};

bool v8_promise_is_pending(struct v8_heap *heap, struct v8_object promise);
// Whether it is a pending promise that something waits for.
bool v8_promise_is_awaited(struct v8_heap *heap, struct v8_object promise);
// Returns how many wait, or `capacity` + 1 if there are more than fit. The newest comes first.
size_t v8_promise_waiters(struct v8_heap *heap, struct v8_object promise, struct v8_waiter *waiters,
                          size_t capacity);
// What a `then` leads to: a promise itself, or that of the record which V8 keeps for a subclass.
struct v8_object v8_promise_of(struct v8_heap *heap, struct v8_object promise_or_capability);
// The promise that a `resolve` or `reject` function settles, or that Promise.all and its kin gave a handler
// for.
struct v8_object v8_resolver_promise(struct v8_heap *heap, struct v8_object function);
// The async function or generator that one of V8's own handlers resumes.
struct v8_object v8_resumed_generator(struct v8_heap *heap, struct v8_object handler);

// A generator is the state of one call of an async function, an async generator or a plain generator.
bool v8_is_generator(struct v8_heap *heap, struct v8_object object);
// What it will settle next.
struct v8_object v8_generator_promise(struct v8_heap *heap, struct v8_object generator);
// Its function, and where that is suspended. False if it is running or has ended.
bool v8_generator_call(struct v8_heap *heap, struct v8_object generator, struct v8_call *call);
struct v8_object v8_generator_context(struct v8_heap *heap, struct v8_object generator);
// Its `this`, then its parameters. Returns how many.
size_t v8_generator_arguments(struct v8_heap *heap, struct v8_object generator, uint64_t *words,
                              size_t capacity);
