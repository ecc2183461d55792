// What we keep of V8's scripts: their names, where their lines begin, and their source maps.
#pragma once

#include "collector/runtime/node/ownership.h"
#include "collector/runtime/node/source_map.h"
#include "collector/runtime/node/v8/heap.h"

struct v8_script {
  char *path;  // NULL for code given to eval
  struct owner owner;
  uint32_t length;
  uint64_t fingerprint;
  int32_t line_offset, column_offset;  // of a script that is part of a larger file
  GArray *line_starts;
  bool incomplete;  // the text could not be read this time, so there are no lines
  char *map_url;
  bool map_sought;
  struct source_map *map;
  uint64_t last_used;
};

// What was read of a SharedFunctionInfo, which holds while that begins with the same bytes.
struct v8_known_function {
  uint64_t digest;
  // Reading an object as it moves can give a wrong answer once, but not the same one in two walks.
  uint64_t walk;
  bool confirmed;
  struct v8_script *script;
  char *name;
  int32_t start, name_position;
};

// The frame that a position in a function came to, which spares searching its script's lines and map again.
struct v8_known_place {
  const struct v8_script *script;
  int32_t position, start;
  struct frame frame;  // with a function only if the map has renamed it
};

struct v8_scripts;

struct v8_scripts *v8_scripts_new(const struct interpreted_process *process,
                                  struct node_ownership *ownership);
void v8_scripts_free(struct v8_scripts *scripts);

// Starts a walk. Bounds the memory held, and so may end the life of the scripts returned so far.
void v8_scripts_begin(struct v8_scripts *scripts);
// What is known of a Script object, read on first sight. NULL if it cannot be read.
struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap, struct v8_object script);

// The entry for the function at an address, all zeros if it is new. Entries go when any script does.
struct v8_known_function *v8_scripts_function(struct v8_scripts *scripts, uint64_t shared);
// Where the frame for a position is kept. It may hold another's, and is emptied when any script goes.
struct v8_known_place *v8_scripts_place(struct v8_scripts *scripts, int32_t position, int32_t start);

struct v8_object v8_script_source(struct v8_heap *heap, struct v8_object script);
// The line and column of a position, counted from 0 within the script's own text.
bool v8_script_locate(const struct v8_script *script, int32_t position, int32_t *line, int32_t *column);
// Looks for the map on the first call. NULL if there is none.
const struct source_map *v8_script_map(struct v8_scripts *scripts, struct v8_script *script);
// Whose a source is that the script's map names.
struct owner v8_script_source_owner(struct v8_scripts *scripts, const struct v8_script *script,
                                    const struct original_position *original);
// Whether a line is so long, in a script so full of such, that its number says little.
bool v8_script_is_minified_at(const struct v8_script *script, int32_t position);
