#include "collector/runtime/node/source_map_search.h"

#include <fcntl.h>
#include <string.h>

static struct source_map *from_data_url(char *url, const char *folder) {
  char *comma = strchr(url, ',');
  if (!comma) return NULL;
  if (g_strrstr_len(url, comma - url, ";base64")) {
    gsize size = 0;
    if (strnlen(comma + 1, 4) == 4) g_base64_decode_inplace(comma + 1, &size);
    return source_map_parse(comma + 1, size, folder);
  }
  g_autofree char *text = g_uri_unescape_string(comma + 1, NULL);
  return text ? source_map_parse(text, strlen(text), folder) : NULL;
}

static struct source_map *from_target(struct proc *proc, const char *path) {
  if (!g_path_is_absolute(path)) return NULL;
  g_autofree char *folder = g_path_get_dirname(path);
  return source_map_read(proc_open_file(proc, path), folder);
}

// Tries ever shorter tails of the path under the folder: srv/dist/app.js.map, dist/app.js.map, app.js.map.
static struct source_map *from_folder(const char *folder, const char *wanted) {
  // The process chose the name, and once it is canonical no ".." is left to lead out of the folder.
  g_autofree char *path = g_canonicalize_filename(wanted, "/");
  g_autofree char *origin = g_path_get_dirname(path);
  struct source_map *map = NULL;
  for (const char *tail = path; tail && !map; tail = strchr(tail + 1, '/')) {
    g_autofree char *candidate = g_strconcat(folder, tail, NULL);
    if (g_file_test(candidate, G_FILE_TEST_IS_REGULAR))
      map = source_map_read(open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK), origin);
  }
  return map;
}

static char *declared_path(const char *url, const char *folder) {
  if (!url || strlen(url) >= PATH_MAX || g_str_has_prefix(url, "data:")) return NULL;
  if (g_str_has_prefix(url, "file:")) return source_url_to_path(url, folder);
  g_autofree char *plain = g_uri_unescape_segment(url, url + strcspn(url, "?#"), NULL);
  return source_url_to_path(plain ? plain : url, folder);
}

struct source_map *source_map_search(struct proc *proc, const char *script, char *url,
                                     const char *const *folders) {
  g_autofree char *folder = g_path_get_dirname(script);
  struct source_map *map = url && g_str_has_prefix(url, "data:") ? from_data_url(url, folder) : NULL;
  g_autofree char *declared = declared_path(url, folder);
  g_autofree char *beside = g_strconcat(script, ".map", NULL);
  if (!map && declared) map = from_target(proc, declared);
  if (!map && g_strcmp0(declared, beside) != 0) map = from_target(proc, beside);
  for (; folders && *folders && !map; folders++) {
    if (declared && g_str_has_suffix(declared, ".map")) map = from_folder(*folders, declared);
    if (!map) map = from_folder(*folders, beside);
  }
  return map;
}
