// Loads the JSON of a source map, as bundlers really write it and within limits.
#pragma once

#include <jansson.h>

// From `text`, or if that is NULL from the descriptor. On failure it is NULL, and *problem ends the sentence
// "the map was not used, because".
json_t *source_map_json_load(const char *text, int fd, size_t size, const char **problem);
