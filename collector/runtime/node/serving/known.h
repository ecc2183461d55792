// The objects of Node and of well-known packages that lead to a request or to a promise. They are told by
// their properties, since a bundler keeps those and renames everything else.
#pragma once

#include "collector/runtime/node/v8/heap.h"

enum known_role {
  KNOWN_NOT,
  KNOWN_HTTP1_MESSAGE,
  KNOWN_HTTP2_REQUEST,
  KNOWN_HTTP2_STREAM,  // a server's; its request's headers are passed beside it
  KNOWN_WRAPPER,       // of a request or response: `path` leads inwards
  KNOWN_RENDER,        // React's record of one render, whose callbacks were made for one request
  KNOWN_SUBSCRIBER,    // of RxJS, which NestJS puts between a handler and its response
  KNOWN_DEFERRED,      // a promise with its resolver, at `path`
  KNOWN_OPERATION,     // such as a query: the function at `path` will be called with its result
};

struct known {
  enum known_role role;
  const char *marks[2];  // properties that it has
  const char *path;
  const char *route;  // the path to its route's pattern, if it has one
};

// Never NULL.
const struct known *known_object(struct v8_heap *heap, struct v8_object object);

// Follows steps that are separated by spaces. A step is a property, "$" and a variable that a function has
// captured, or "&" for a bound function's `this`.
struct v8_object known_follow(struct v8_heap *heap, struct v8_object object, const char *path);
