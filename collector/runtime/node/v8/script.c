#include "collector/runtime/node/v8/script.h"

#include <string.h>

#include "collector/runtime/node/source_map_search.h"

#define MAX_SOURCE_UNITS (48u << 20)
#define MAX_LINES (2u << 20)
#define MAX_KEPT_BYTES (16u << 20)
#define MINIFIED_LINE_UNITS 100
#define BYTE_ORDER_MARK 0xfeff
#define MAX_KNOWN_FUNCTIONS 8192
#define MAX_NOTES 8
#define MAP_COMMENT "# sourceMappingURL="
// A comment further from the end belongs to something that was bundled in, or is part of a string.
#define MAX_UNITS_AFTER_MAP_URL 1024

enum {
  SCRIPT_SOURCE = 8,
  SCRIPT_NAME = 16,
  SCRIPT_LINE_OFFSET = 24,
  SCRIPT_COLUMN_OFFSET = 32,
  SCRIPT_ID = 64
};

struct v8_scripts {
  const struct interpreted_process *process;
  struct node_ownership *ownership;
  GHashTable *by_identity, *functions;
  uint64_t walk;
  size_t bytes, notes;
  struct v8_known_place places[1021];
};

static size_t bytes_of(const struct v8_script *script) {
  return 256 + (script->path ? 2 * strlen(script->path) : 0) + script->line_starts->len * sizeof(uint32_t) +
         source_map_bytes(script->map);
}

static void script_free(void *data) {
  struct v8_script *script = data;
  source_map_free(script->map);
  g_array_unref(script->line_starts);
  g_free(script->map_url);
  g_free(script->path);
  g_free(script);
}

static void known_function_free(void *data) {
  struct v8_known_function *function = data;
  g_free(function->name);
  g_free(function);
}

struct v8_scripts *v8_scripts_new(const struct interpreted_process *process,
                                  struct node_ownership *ownership) {
  struct v8_scripts *scripts = g_new0(struct v8_scripts, 1);
  scripts->process = process;
  scripts->ownership = ownership;
  scripts->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, script_free);
  scripts->functions = g_hash_table_new_full(NULL, NULL, NULL, known_function_free);
  return scripts;
}

void v8_scripts_free(struct v8_scripts *scripts) {
  g_hash_table_unref(scripts->functions);
  g_hash_table_unref(scripts->by_identity);
  g_free(scripts);
}

// The latest walk's scripts are spared, or one large map would be read again for every sample.
void v8_scripts_begin(struct v8_scripts *scripts) {
  GHashTableIter all;
  g_hash_table_iter_init(&all, scripts->by_identity);
  for (struct v8_script *script;
       scripts->bytes > MAX_KEPT_BYTES && g_hash_table_iter_next(&all, NULL, (void **)&script);) {
    // A large map may stay a while longer, through the samples that fall outside its script.
    uint64_t grace = source_map_bytes(script->map) > MAX_KEPT_BYTES / 2 && scripts->bytes < 4 * MAX_KEPT_BYTES
                         ? UINT16_MAX
                         : 0;
    if (scripts->walk - script->last_used <= grace) continue;
    scripts->bytes -= bytes_of(script);
    g_hash_table_iter_remove(&all);
    g_hash_table_remove_all(scripts->functions);
    memset(scripts->places, 0, sizeof scripts->places);
  }
  if (g_hash_table_size(scripts->functions) > MAX_KNOWN_FUNCTIONS)
    g_hash_table_remove_all(scripts->functions);
  scripts->walk++;
}

struct v8_known_function *v8_scripts_function(struct v8_scripts *scripts, uint64_t shared) {
  struct v8_known_function *function = g_hash_table_lookup(scripts->functions, GSIZE_TO_POINTER(shared));
  if (!function)
    g_hash_table_insert(scripts->functions, GSIZE_TO_POINTER(shared),
                        function = g_new0(struct v8_known_function, 1));
  if (function->script) function->script->last_used = scripts->walk;
  return function;
}

struct v8_known_place *v8_scripts_place(struct v8_scripts *scripts, int32_t position, int32_t start) {
  return &scripts->places[((uint32_t)position * 31 + (uint32_t)start) % G_N_ELEMENTS(scripts->places)];
}

struct v8_object v8_script_source(struct v8_heap *heap, struct v8_object script) {
  return v8_field(heap, script, SCRIPT_SOURCE);
}

struct scan {
  GArray *line_starts;
  uint64_t fingerprint;
  uint16_t previous;
  size_t matched;  // of MAP_COMMENT
  uint32_t url_start, url_end;
};

static void scan_unit(struct scan *scan, uint16_t unit, uint32_t next) {
  // Compilers count a map's columns from after the mark, as editors do.
  if (unit == BYTE_ORDER_MARK && next == 1) g_array_index(scan->line_starts, uint32_t, 0) = 1;
  scan->fingerprint = script_fingerprint_add(scan->fingerprint, unit);
  if (unit == '\n' && scan->previous == '\r')
    g_array_index(scan->line_starts, uint32_t, scan->line_starts->len - 1) = next;
  else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
    g_array_append_val(scan->line_starts, next);
  if (scan->url_end == next - 1 && scan->url_start && unit > ' ') scan->url_end = next;
  bool continues = unit == (uint8_t)MAP_COMMENT[scan->matched] &&
                   (scan->matched || scan->previous == '/' || scan->previous == '*');
  scan->matched = continues ? scan->matched + 1 : 0;
  if (scan->matched == strlen(MAP_COMMENT)) {
    scan->url_start = scan->url_end = next;
    scan->matched = 0;
  }
  scan->previous = unit;
}

static bool scan_source(struct v8_heap *heap, struct v8_object source, struct v8_script *script) {
  struct scan scan = {.line_starts = script->line_starts};
  g_array_set_size(scan.line_starts, 1);
  uint16_t units[16384];
  for (uint32_t from = 0, count; from < script->length; from += count) {
    count = MIN(script->length - from, G_N_ELEMENTS(units));
    if (scan.line_starts->len > MAX_LINES) {
      g_array_set_size(scan.line_starts, 0);
      return true;
    }
    if (!v8_string_read(heap, source, from, count, units)) return false;
    for (uint32_t i = 0; i < count; i++) scan_unit(&scan, units[i], from + i + 1);
  }
  script->fingerprint = scan.fingerprint;
  if (script->path && scan.url_end > scan.url_start &&
      script->length - scan.url_end <= MAX_UNITS_AFTER_MAP_URL)
    script->map_url = v8_string_text(heap, source, scan.url_start, scan.url_end - scan.url_start);
  return true;
}

static char *path_of(const char *name) {
  g_autofree char *path = source_url_to_path(name, NULL);
  return g_utf8_make_valid(path, -1);
}

static struct v8_script *read_script(struct v8_heap *heap, struct v8_object object, const char *name) {
  struct v8_object source = v8_script_source(heap, object);
  struct v8_script *script = g_new(struct v8_script, 1);
  *script = (struct v8_script){
      .path = name ? path_of(name) : NULL,
      .length = v8_string_length(heap, source),
      .line_offset = v8_small_integer(v8_word(heap, object, SCRIPT_LINE_OFFSET)),
      .column_offset = v8_small_integer(v8_word(heap, object, SCRIPT_COLUMN_OFFSET)),
      .line_starts = g_array_new(false, true, sizeof(uint32_t)),
      .map_sought = !name || g_str_has_prefix(name, "node:"),
  };
  if (script->length == 0 || script->length > MAX_SOURCE_UNITS) return script;
  bool read = scan_source(heap, source, script);
  // What was read is kept for good, so the text must not have moved meanwhile.
  memory_forget(heap->memory);
  if (read && v8_script_source(heap, object).address == source.address) return script;
  g_array_set_size(script->line_starts, 0);
  script->incomplete = true;
  return script;
}

struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap, struct v8_object object) {
  struct v8_object name_object = v8_field(heap, object, SCRIPT_NAME);
  g_autofree char *name = v8_string_text(heap, name_object, 0, PATH_MAX);
  if (name_object.type == V8_NO_TYPE || (!name && v8_string_length(heap, name_object))) return NULL;
  // Addresses change, and each Worker numbers its scripts anew.
  g_autofree char *identity =
      g_strdup_printf("%d %u %s", v8_small_integer(v8_word(heap, object, SCRIPT_ID)),
                      v8_string_length(heap, v8_script_source(heap, object)), name ? name : "");
  struct v8_script *script = g_hash_table_lookup(scripts->by_identity, identity);
  if (script && script->incomplete && script->last_used != scripts->walk) {
    scripts->bytes -= bytes_of(script);
    script = NULL;
  }
  if (!script) {
    script = read_script(heap, object, name);
    script->owner = node_ownership_of(scripts->ownership, script->path);
    scripts->bytes += bytes_of(script);
    g_hash_table_insert(scripts->by_identity, g_steal_pointer(&identity), script);
  }
  script->last_used = scripts->walk;
  return script;
}

bool v8_script_locate(const struct v8_script *script, int32_t position, int32_t *line, int32_t *column) {
  const uint32_t *starts = (const uint32_t *)script->line_starts->data;
  if (position < 0 || (uint32_t)position > script->length || script->line_starts->len == 0) return false;
  uint32_t low = 0;
  for (uint32_t high = script->line_starts->len; high - low > 1;) {
    uint32_t middle = (low + high) / 2;
    *(starts[middle] > (uint32_t)position ? &high : &low) = middle;
  }
  *line = (int32_t)low;
  *column = MAX(position - (int32_t)starts[low], 0);
  return true;
}

bool v8_script_is_minified_at(const struct v8_script *script, int32_t position) {
  const uint32_t *starts = (const uint32_t *)script->line_starts->data, lines = script->line_starts->len;
  int32_t line, column;
  if (script->length <= (uint64_t)lines * MINIFIED_LINE_UNITS ||
      !v8_script_locate(script, position, &line, &column))
    return false;
  return ((uint32_t)line + 1 < lines ? starts[line + 1] : script->length) - starts[line] >
         MINIFIED_LINE_UNITS;
}

struct owner v8_script_source_owner(struct v8_scripts *scripts, const struct v8_script *script,
                                    const struct original_position *original) {
  return node_ownership_of_source(scripts->ownership, script->owner, original);
}

const struct source_map *v8_script_map(struct v8_scripts *scripts, struct v8_script *script) {
  if (script->map_sought) return script->map;
  script->map_sought = true;
  g_autofree char *url = g_steal_pointer(&script->map_url);
  // Every package has an index.js, and the application's index.js.map describes none of them.
  const char *const *folders =
      script->owner.application ? scripts->process->options->source_map_folders : NULL;
  g_autofree char *note = NULL;
  script->map =
      source_map_search(scripts->process->proc,
                        &(struct running_script){script->path, url, script->fingerprint}, folders, &note);
  if (note && script->owner.application && scripts->notes++ < MAX_NOTES)
    g_queue_push_tail(scripts->process->notes, g_steal_pointer(&note));
  scripts->bytes += source_map_bytes(script->map);
  return script->map;
}
