#include "collector/runtime/node/source_map.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/runtime/node/source_map_json.h"

#define MAX_STRING_BYTES (16u << 20)
#define SEGMENTS_PER_CHECKPOINT 64

// The state of decoding just after one segment. Mappings stay encoded, at a quarter of their decoded size,
// and a search decodes onward from the nearest checkpoint.
struct cursor {
  const char *next;
  int64_t line, column, source, original_line, original_column, name;
  int fields;  // of the segment: 1 has no source, and 5 a name
};

struct section {
  int64_t line, column;
  char *mappings;
  GArray *checkpoints;
  GPtrArray *sources, *names;
  bool *ignored;  // for each source
};

struct source_map {
  GArray *sections;
  GStringChunk *strings;
  size_t bytes, string_bytes;
};

// Compilers write names with no regard to URLs too, so one that is not soundly escaped is taken as it is.
static char *unescape(const char *text, size_t length) {
  char *plain = g_uri_unescape_segment(text, text + length, NULL);
  return plain ? plain : g_strndup(text, length);
}

// What follows the scheme is the project's name, which may have a scope, and then a path from its root.
static char *bundled_path(const char *url) {
  const char *path = strstr(url, "://") + strlen("://");
  if (*path == '@') path += strcspn(path, "/") + (strchr(path, '/') != NULL);
  path = strchr(path, '/') ? strchr(path, '/') + 1 : path;
  // Next.js puts the name of a layer first, as in "(rsc)/./app/page.tsx".
  if (*path == '(' && strstr(path, ")/.")) path = strstr(path, ")/.") + strlen(")/");
  if (g_str_has_prefix(path, "[project]/")) path += strlen("[project]/");
  while (g_str_has_prefix(path, "./")) path += strlen("./");
  return unescape(path, strcspn(path, "?"));
}

char *source_url_to_path(const char *url, const char *folder) {
  if (g_str_has_prefix(url, "file://"))
    return unescape(url + strlen("file://"), strcspn(url + strlen("file://"), "?#"));
  if (g_str_has_prefix(url, "webpack://") || g_str_has_prefix(url, "webpack-internal://") ||
      g_str_has_prefix(url, "turbopack://"))
    return bundled_path(url);
  if (!folder || g_uri_peek_scheme(url)) return g_strdup(url);
  g_autofree char *path = unescape(url, strlen(url));
  return g_path_is_absolute(folder) ? g_canonicalize_filename(path, folder) : g_steal_pointer(&path);
}

static int base64_digit(char digit) {
  if (g_ascii_isupper(digit)) return digit - 'A';
  if (g_ascii_islower(digit)) return digit - 'a' + 26;
  if (g_ascii_isdigit(digit)) return digit - '0' + 52;
  return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

static bool add_quantity(const char **text, int64_t *sum) {
  int64_t value = 0;
  for (int shift = 0; shift < 35; shift += 5) {
    int digit = base64_digit(**text);
    if (digit < 0) return false;
    ++*text;
    value |= (int64_t)(digit & 31) << shift;
    if (digit & 32) continue;
    *sum += value & 1 ? -(value >> 1) : value >> 1;
    return true;
  }
  return false;
}

static bool advance(struct cursor *cursor) {
  for (; *cursor->next == ',' || *cursor->next == ';'; cursor->next++) {
    if (*cursor->next == ',') continue;
    cursor->line++;
    cursor->column = 0;
  }
  int64_t *fields[] = {&cursor->column, &cursor->source, &cursor->original_line, &cursor->original_column,
                       &cursor->name};
  for (cursor->fields = 0; *cursor->next && *cursor->next != ',' && *cursor->next != ';'; cursor->fields++)
    if (cursor->fields == G_N_ELEMENTS(fields) || !add_quantity(&cursor->next, fields[cursor->fields]))
      return false;
  return cursor->fields > 0;
}

static char *keep(struct source_map *map, const char *text) {
  if (!text || map->string_bytes > MAX_STRING_BYTES || strlen(text) >= PATH_MAX) return NULL;
  map->string_bytes += strlen(text) + 1 + sizeof(char *);
  return g_string_chunk_insert(map->strings, text);
}

static char *keep_source(struct source_map *map, const char *root, const char *source, const char *folder) {
  if (!source || map->string_bytes > MAX_STRING_BYTES) return NULL;
  bool rooted = root && *root && strnlen(root, PATH_MAX) < PATH_MAX && !g_path_is_absolute(source) &&
                !g_uri_peek_scheme(source);
  g_autofree char *url =
      rooted ? g_strconcat(root, g_str_has_suffix(root, "/") ? "" : "/", source, NULL) : g_strdup(source);
  g_autofree char *path = source_url_to_path(url, folder);
  g_autofree char *valid = g_utf8_make_valid(path, -1);
  return keep(map, valid);
}

// The code that a bundler adds has names of this kind, and older bundlers do not list it as ignored.
static bool is_bundlers_own(const char *source) {
  return source && (g_str_has_prefix(source, "webpack/runtime/") ||
                    g_str_equal(source, "webpack/bootstrap") || g_str_equal(source, "webpack/startup") ||
                    g_str_has_prefix(source, "external ") || g_str_has_prefix(source, "[turbopack]/"));
}

static bool *find_ignored(json_t *json, const GPtrArray *sources) {
  bool *ignored = g_new(bool, sources->len);
  for (guint i = 0; i < sources->len; i++) ignored[i] = is_bundlers_own(sources->pdata[i]);
  json_t *list = json_object_get(json, "ignoreList"), *item;
  if (!list) list = json_object_get(json, "x_google_ignoreList");
  size_t i;
  json_array_foreach(list, i, item) {
    if (json_is_integer(item) && (uint64_t)json_integer_value(item) < sources->len)
      ignored[json_integer_value(item)] = true;
  }
  return ignored;
}

static void add_section(struct source_map *map, json_t *json, json_t *offset, const char *folder) {
  const char *mappings = json_string_value(json_object_get(json, "mappings"));
  if (!mappings) return;
  struct section section = {
      .line = CLAMP(json_integer_value(json_object_get(offset, "line")), 0, INT32_MAX),
      .column = CLAMP(json_integer_value(json_object_get(offset, "column")), 0, INT32_MAX),
      .mappings = g_strdup(mappings),
      .checkpoints = g_array_new(false, false, sizeof(struct cursor)),
      .sources = g_ptr_array_new(),
      .names = g_ptr_array_new(),
  };
  const char *root = json_string_value(json_object_get(json, "sourceRoot"));
  size_t i;
  json_t *item;
  json_array_foreach(json_object_get(json, "sources"), i, item) {
    g_ptr_array_add(section.sources, keep_source(map, root, json_string_value(item), folder));
  }
  json_array_foreach(json_object_get(json, "names"), i, item) {
    g_ptr_array_add(section.names, keep(map, json_string_value(item)));
  }
  section.ignored = find_ignored(json, section.sources);
  struct cursor cursor = {.next = section.mappings};
  for (size_t count = 0; advance(&cursor); count++)
    if (count % SEGMENTS_PER_CHECKPOINT == 0) g_array_append_val(section.checkpoints, cursor);
  map->bytes += sizeof section + strlen(mappings) + section.checkpoints->len * sizeof cursor;
  g_array_append_val(map->sections, section);
}

static void section_clear(void *data) {
  struct section *section = data;
  g_free(section->mappings);
  g_free(section->ignored);
  g_array_unref(section->checkpoints);
  g_ptr_array_unref(section->sources);
  g_ptr_array_unref(section->names);
}

static bool maps_anything(const struct source_map *map) {
  for (guint i = 0; i < map->sections->len; i++)
    if (g_array_index(map->sections, struct section, i).checkpoints->len) return true;
  return false;
}

// Takes over the JSON, which may be NULL.
static struct source_map *load(json_t *json, const char *folder, const char **problem) {
  if (!json) return NULL;
  struct source_map *map = g_new0(struct source_map, 1);
  map->sections = g_array_new(false, false, sizeof(struct section));
  g_array_set_clear_func(map->sections, section_clear);
  map->strings = g_string_chunk_new(4096);
  add_section(map, json, NULL, folder);
  size_t i;
  json_t *section;
  json_array_foreach(json_object_get(json, "sections"), i, section) {
    add_section(map, json_object_get(section, "map"), json_object_get(section, "offset"), folder);
  }
  json_decref(json);
  if (maps_anything(map)) return map;
  *problem = "it has no mappings";
  source_map_free(map);
  return NULL;
}

struct source_map *source_map_parse(const char *text, size_t size, const char *folder, const char **problem) {
  return load(source_map_json_load(text, -1, size, problem), folder, problem);
}

struct source_map *source_map_read(int fd, const char *folder, const char **problem) {
  *problem = "it cannot be read";
  if (fd < 0) return NULL;
  struct stat file;
  json_t *json = fstat(fd, &file) == 0 && S_ISREG(file.st_mode)
                     ? source_map_json_load(NULL, fd, (size_t)file.st_size, problem)
                     : NULL;
  close(fd);
  return load(json, folder, problem);
}

void source_map_free(struct source_map *map) {
  if (!map) return;
  g_array_unref(map->sections);
  g_string_chunk_free(map->strings);
  g_free(map);
}

size_t source_map_bytes(const struct source_map *map) {
  return map ? map->bytes + map->string_bytes : 0;
}

static bool is_past(int64_t line, int64_t column, int64_t wanted_line, int64_t wanted_column) {
  return line != wanted_line ? line > wanted_line : column > wanted_column;
}

static const char *item_at(const GPtrArray *items, int64_t index) {
  return index >= 0 && index < items->len ? items->pdata[index] : NULL;
}

static bool find_in_section(const struct section *section, int64_t line, int64_t column,
                            struct original_position *original) {
  const struct cursor *checkpoints = (const struct cursor *)section->checkpoints->data;
  size_t low = 0;
  for (size_t high = section->checkpoints->len; low < high;) {
    size_t middle = (low + high) / 2;
    if (is_past(checkpoints[middle].line, checkpoints[middle].column, line, column))
      high = middle;
    else
      low = middle + 1;
  }
  if (low == 0) return false;
  struct cursor found = checkpoints[low - 1], next = found;
  for (int i = 0; i < SEGMENTS_PER_CHECKPOINT && advance(&next); i++) {
    if (is_past(next.line, next.column, line, column)) break;
    found = next;
  }
  if (found.line != line || found.fields < 4 || found.original_line < 0 || found.original_line >= INT32_MAX ||
      found.original_column < 0 || found.original_column >= INT32_MAX)
    return false;
  *original = (struct original_position){
      .file = item_at(section->sources, found.source),
      .name = found.fields == 5 && found.column == column ? item_at(section->names, found.name) : NULL,
      .line = (int32_t)found.original_line,
      .column = (int32_t)found.original_column,
  };
  original->ignored = original->file && section->ignored[found.source];
  return original->file != NULL;
}

bool source_map_find(const struct source_map *map, int32_t line, int32_t column,
                     struct original_position *original) {
  for (guint i = map->sections->len; i-- > 0;) {
    const struct section *section = &g_array_index(map->sections, struct section, i);
    if (!is_past(section->line, section->column, line, column))
      return find_in_section(section, line - section->line,
                             line == section->line ? column - section->column : column, original);
  }
  return false;
}
