// The HTTP request that some frames are serving, from the variables of an ASGI application or of aiohttp.
#pragma once

#include "collector/runtime/python/frames.h"

// `frames` go innermost first. The strings are kept in `strings`, and are NULL if there is no request.
struct request python_request_find(struct python_heap *heap, const GArray *frames, GStringChunk *strings);
