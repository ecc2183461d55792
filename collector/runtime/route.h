// A route for a request that no framework has given one: its path, less all that could tell one user or
// record from another.
#pragma once

#include <stdbool.h>

// From the target of a request line, which may have a scheme, a host and a query. NULL if it has no path. The
// caller frees it.
char *route_from_target(const char *target);

// Whether a segment of a path that matched some pattern still looks more like a value than like a word.
bool route_segment_is_value(const char *segment);
