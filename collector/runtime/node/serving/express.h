// The pattern of the route that Express 4 or 5 is running for a request.
#pragma once

#include "collector/runtime/node/v8/heap.h"

// With the patterns that its routers are mounted at. NULL if the request is in no route, or in one that is
// not named by a string. The caller frees it.
char *express_route(struct v8_heap *heap, struct v8_object request);
