#include "collector/runtime/node/v8/function.h"

#include <string.h>

#define MAX_NAME_UNITS 256
// The most that stands between a name and its function's parameters, as in `name = async function* (`.
#define MAX_NAME_GAP 24

enum { DEBUG_INFO_SCRIPT = 24, SHARED_DATA = 8, UNCOMPILED_INFERRED_NAME = 8, UNCOMPILED_START = 16 };
// A ScopeInfo's slots, which follow its map. From this many variables on, their names are in one hash table.
enum { SCOPE_VARIABLE_COUNT = 2, SCOPE_FIXED_START = 3, MAX_INLINED_VARIABLE_NAMES = 75 };
// The slots after the variables.
enum { AFTER_NAME = 0, AFTER_INFERRED_NAME = 2, AFTER_START = 3 };

static struct v8_object script_of(struct v8_heap *heap, struct v8_object shared) {
  struct v8_object script = v8_field(heap, shared, heap->layout->shared_script);
  return script.type == heap->layout->debug_info_type ? v8_field(heap, script, DEBUG_INFO_SCRIPT) : script;
}

bool v8_shared_has_script(struct v8_heap *heap, struct v8_object shared) {
  return script_of(heap, shared).type == heap->layout->script_type;
}

static uint64_t scope_slot(struct v8_heap *heap, struct v8_object scope, int64_t slot) {
  return v8_word(heap, scope, 8 + slot * 8);
}

static char *name_in(struct v8_heap *heap, uint64_t word) {
  return v8_string_text(heap, v8_object_at(heap, word), 0, MAX_NAME_UNITS);
}

static int64_t slot_after_variables(struct v8_heap *heap, struct v8_object scope) {
  int64_t variables = MAX(v8_small_integer(scope_slot(heap, scope, SCOPE_VARIABLE_COUNT)), 0);
  return heap->layout->scope_first_variable + variables +
         (variables < MAX_INLINED_VARIABLE_NAMES ? variables : 1);
}

int32_t v8_scope_start(struct v8_heap *heap, struct v8_object scope) {
  uint64_t start = scope_slot(heap, scope, SCOPE_FIXED_START);
  if (heap->layout->scope_first_variable <= SCOPE_FIXED_START) {
    int64_t after = slot_after_variables(heap, scope);
    // Only a function's scope has a slot for an inferred name; a script's has its start there.
    start = scope_slot(heap, scope, after + AFTER_INFERRED_NAME);
    if (!v8_is_small_integer(start)) start = scope_slot(heap, scope, after + AFTER_START);
  }
  return scope.type == heap->layout->scope_info_type && v8_is_small_integer(start) ? v8_small_integer(start)
                                                                                   : V8_NO_POSITION;
}

// Each returns the name, and sets where the function's parameters begin.
static char *read_compiled(struct v8_heap *heap, struct v8_object scope, int32_t *start) {
  int64_t after = slot_after_variables(heap, scope);
  *start = v8_scope_start(heap, scope);
  char *name = name_in(heap, scope_slot(heap, scope, after + AFTER_NAME));
  return name ? name : name_in(heap, scope_slot(heap, scope, after + AFTER_INFERRED_NAME));
}

static char *read_uncompiled(struct v8_heap *heap, struct v8_object shared, struct v8_object data,
                             int32_t *start) {
  *start = MAX((int32_t)v8_word(heap, data, UNCOMPILED_START), V8_NO_POSITION);
  char *name = name_in(heap, v8_word(heap, shared, heap->layout->shared_name));
  return name ? name : name_in(heap, v8_word(heap, data, UNCOMPILED_INFERRED_NAME));
}

// Newer versions have two slots for a function's data.
static struct v8_object uncompiled_data(struct v8_heap *heap, struct v8_object shared) {
  for (int64_t offset = SHARED_DATA; offset < heap->layout->shared_name; offset += WORD_BYTES) {
    struct v8_object data = v8_field(heap, shared, offset);
    if (data.type >= heap->layout->first_uncompiled_type && data.type <= heap->layout->last_uncompiled_type)
      return data;
  }
  return v8_object_at(heap, 0);
}

static bool is_identifier_part(uint16_t unit) {
  return unit >= 0x80 || g_ascii_isalnum(unit) || unit == '_' || unit == '$';
}

// A source map knows the original name by where the minified one is written, which V8 does not record.
static int32_t find_name(struct v8_heap *heap, struct v8_object source, const char *name, int32_t start) {
  uint16_t units[MAX_NAME_UNITS + MAX_NAME_GAP + 2];
  size_t length = strlen(name);
  if (start <= 0 || length > MAX_NAME_UNITS) return V8_NO_POSITION;
  uint32_t count = MIN((uint32_t)start, (uint32_t)length + MAX_NAME_GAP + 1), from = (uint32_t)start - count;
  if (!v8_string_read(heap, source, from, count, units)) return V8_NO_POSITION;
  units[count] = ' ';
  for (int64_t at = count - (int64_t)length; at >= (from > 0); at--) {
    size_t same = 0;
    while (same < length && units[(size_t)at + same] == (uint8_t)name[same]) same++;
    if (same == length && !is_identifier_part(units[(size_t)at + length]) &&
        (at == 0 || !is_identifier_part(units[at - 1])))
      return (int32_t)(from + at);
  }
  return V8_NO_POSITION;
}

static struct v8_known_function read_function(struct v8_heap *heap, struct v8_scripts *scripts,
                                              struct v8_object shared) {
  struct v8_known_function function = {.start = V8_NO_POSITION, .name_position = V8_NO_POSITION};
  struct v8_object script = script_of(heap, shared),
                   scope = v8_field(heap, shared, heap->layout->shared_name);
  if (script.type != heap->layout->script_type) return function;
  if (scope.type == heap->layout->scope_info_type) {
    function.name = read_compiled(heap, scope, &function.start);
  } else {
    struct v8_object data = uncompiled_data(heap, shared);
    if (data.type == V8_NO_TYPE) return function;
    function.name = read_uncompiled(heap, shared, data, &function.start);
  }
  function.script = v8_scripts_get(scripts, heap, script);
  if (function.name && function.script && (function.script->map || !function.script->map_sought))
    function.name_position = find_name(heap, v8_script_source(heap, script), function.name, function.start);
  return function;
}

static struct v8_function running(const struct v8_known_function *known, GStringChunk *strings,
                                  int32_t position) {
  const char *name = known->name && known->script ? g_string_chunk_insert(strings, known->name) : NULL;
  return (struct v8_function){known->script, name, position, known->start, known->name_position};
}

struct v8_function v8_function_read(struct v8_heap *heap, struct v8_scripts *scripts, GStringChunk *strings,
                                    struct v8_call call) {
  if (call.shared.type != heap->layout->shared_type) return (struct v8_function){0};
  struct v8_known_function *known = v8_scripts_function(scripts, call.shared.address);
  uint64_t digest = memory_digest(heap->memory, call.shared.address), walk = memory_walk(heap->memory);
  if (known->digest == digest && (known->confirmed || known->walk == walk))
    return running(known, strings, call.position);
  struct v8_known_function read = read_function(heap, scripts, call.shared);
  struct v8_function function = running(&read, strings, call.position);
  // An incomplete script is replaced in a later walk.
  if (!read.script || read.script->incomplete) {
    g_free(read.name);
    return function;
  }
  read.digest = digest;
  read.walk = walk;
  read.confirmed = known->digest == digest && known->script == read.script && known->start == read.start &&
                   g_strcmp0(known->name, read.name) == 0;
  g_free(known->name);
  *known = read;
  return function;
}

void v8_function_name_by_call(struct v8_heap *heap, GStringChunk *strings, struct v8_function *callee,
                              struct v8_call caller) {
  if (g_strcmp0(callee->name, "syncBufferWrapper") != 0 ||
      g_strcmp0(callee->script->path, "node:zlib") != 0 || caller.position < 0)
    return;
  struct v8_object source = v8_script_source(heap, script_of(heap, caller.shared));
  g_autofree char *name = v8_string_text(heap, source, (uint32_t)caller.position, MAX_NAME_GAP);
  if (!name) return;
  name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z)] = 0;
  if (g_str_has_suffix(name, "Sync")) callee->name = g_string_chunk_insert(strings, name);
}

static bool find_original(const struct v8_script *script, const struct source_map *map, int32_t position,
                          struct original_position *original) {
  int32_t line, column;
  return map && v8_script_locate(script, position, &line, &column) &&
         source_map_find(map, line, column, original);
}

static int32_t counted_from_one(int64_t number) {
  return (int32_t)CLAMP(number + 1, 0, INT32_MAX);
}

// A position as people know it: in the original source if the map has it, and else in the script.
static bool find_place(const struct v8_script *script, int32_t position, struct original_position *place) {
  if (find_original(script, script->map, position, place)) {
    place->line = counted_from_one(place->line);
    place->column = counted_from_one(place->column);
    return true;
  }
  int32_t line, column;
  *place = (struct original_position){.file = script->path ? script->path : "(eval)"};
  if (v8_script_locate(script, position, &line, &column)) {
    place->line = counted_from_one((int64_t)line + script->line_offset);
    place->column = counted_from_one((int64_t)column + (line == 0 ? script->column_offset : 0));
  }
  return false;
}

static struct frame describe(const struct v8_function *function, struct v8_scripts *scripts) {
  struct v8_script *script = function->script;
  const struct source_map *map = v8_script_map(scripts, script);
  // Where the running position is unknown the function's first line stands in, with no column.
  bool exact = function->position != V8_NO_POSITION;
  int32_t position = exact ? function->position : function->start;
  struct original_position place, start, name;
  bool mapped = find_place(script, position, &place);
  struct owner owner = mapped ? v8_script_source_owner(scripts, script, &place) : script->owner;
  struct frame frame = {.kind = FRAME_JS,
                        .application = owner.application,
                        .package = owner.package,
                        .file = place.file,
                        .line = place.line,
                        .column = exact ? place.column : 0};
  find_place(script, function->start, &start);
  // A minifier may have moved code from one file into a function of another.
  if (g_str_equal(start.file, place.file)) {
    frame.function_line = start.line;
    frame.function_column = start.column;
  }
  if (mapped && find_original(script, map, function->name_position, &name) && name.name)
    frame.function = name.name;
  frame.minified = !map && script->path && (owner.application || owner.package) &&
                   v8_script_is_minified_at(script, position);
  return frame;
}

struct frame v8_function_describe(const struct v8_function *function, struct v8_scripts *scripts) {
  if (!function->script) return (struct frame){.kind = FRAME_UNREADABLE};
  struct v8_known_place *known = v8_scripts_place(scripts, function->position, function->start);
  if (known->script != function->script || known->position != function->position ||
      known->start != function->start)
    *known = (struct v8_known_place){function->script, function->position, function->start,
                                     describe(function, scripts)};
  struct frame frame = known->frame;
  // An incomplete script is replaced in a later walk, and so may be a name that could not be read.
  if (function->script->incomplete || (function->script->map && function->name_position == V8_NO_POSITION))
    known->script = NULL;
  if (!frame.function) frame.function = function->name ? function->name : "(anonymous)";
  return frame;
}
