// A source map (ECMA-426), plain or in sections: from a place in generated code to the place it came from.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct source_map;

// Lines and columns count from 0. The strings live as long as the map.
struct original_position {
  const char *file;
  const char *name;  // NULL unless an identifier begins exactly at the place asked for
  int32_t line, column;
  bool ignored;  // the map says that the file is not the author's own
};

// `folder` is what relative sources are relative to. NULL if the text is no source map or is past the limits,
// and then *problem ends the sentence "the map was not used, because".
struct source_map *source_map_parse(const char *text, size_t size, const char *folder, const char **problem);
// The same from a file, which it closes; the descriptor may be -1.
struct source_map *source_map_read(int fd, const char *folder, const char **problem);
void source_map_free(struct source_map *map);

size_t source_map_bytes(const struct source_map *map);
bool source_map_find(const struct source_map *map, int32_t line, int32_t column,
                     struct original_position *original);

// The path that a URL in a script or map stands for. A relative one is taken from `folder`; with none, as for
// a script's name, it is a path already. The caller frees it.
char *source_url_to_path(const char *url, const char *folder);
