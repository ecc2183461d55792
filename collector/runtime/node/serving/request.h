// A request that one of Node's servers has received. Of all that it holds, only its method and route leave.
#pragma once

#include "collector/runtime/node/v8/heap.h"

struct http_request {
  struct v8_object message;  // an IncomingMessage or Http2ServerRequest; nothing under HTTP/2's own interface
  struct v8_object headers;  // HTTP/2's, which have its method and path; else nothing
  struct v8_object pattern;  // its route, where a framework's wrapper has given that
};

// From a request, a response, or a framework's wrapper of either. `next_argument` is what was passed after
// the object, or nothing.
bool http_request_in(struct v8_heap *heap, struct v8_object object, struct v8_object next_argument,
                     struct http_request *request);
bool http_request_same(const struct http_request *a, const struct http_request *b);
// Whether its response has yet to be ended.
bool http_request_is_open(struct v8_heap *heap, const struct http_request *request);
// Whether finding another wrapper of it could not improve its route.
bool http_request_is_routed(struct v8_heap *heap, const struct http_request *request);
// Both texts are kept in `strings`, or else both are NULL.
struct request http_request_describe(struct v8_heap *heap, const struct http_request *request,
                                     GStringChunk *strings);
