#include "collector/runtime/node/source_map_search.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SCRIPT_BYTES (256u << 20)

struct search {
  struct proc *proc;
  const struct running_script *script;
  char *note;  // on the first map that was found and not used
};

static struct source_map *pass_over(struct search *search, const char *where, const char *problem) {
  if (!search->note)
    search->note =
        g_strdup_printf("the source map %s was not used, because %s; frames show the lines of %s itself",
                        where, problem, search->script->path);
  return NULL;
}

static struct source_map *from_data_url(struct search *search, char *url, const char *folder) {
  char *comma = strchr(url, ',');
  if (!comma) return NULL;
  g_autofree char *unescaped = strchr(comma, '%') ? g_uri_unescape_string(comma + 1, NULL) : NULL;
  char *text = unescaped ? unescaped : comma + 1;
  gsize size = strlen(text);
  if (size >= 4 && g_strrstr_len(url, comma - url, ";base64")) g_base64_decode_inplace(text, &size);
  const char *problem;
  struct source_map *map = source_map_parse(text, size, folder, &problem);
  return map ? map : pass_over(search, "inside the script", problem);
}

static struct source_map *from_file(struct search *search, int fd, const char *path, const char *folder) {
  const char *problem;
  struct source_map *map = source_map_read(fd, folder, &problem);
  return map ? map : pass_over(search, path, problem);
}

static bool file_differs(struct search *search) {
  int fd = proc_open_file(search->proc, search->script->path);
  if (fd < 0) return false;
  uint64_t fingerprint = 0;
  uint8_t piece[16384];
  for (ssize_t got, total = 0; total < MAX_SCRIPT_BYTES && (got = read(fd, piece, sizeof piece)) > 0;
       total += got)
    for (ssize_t i = 0; i < got; i++) fingerprint = script_fingerprint_add(fingerprint, piece[i]);
  close(fd);
  return fingerprint != search->script->fingerprint;
}

// Neither sign is enough alone: a loader may wrap a script, and a map may be copied in after the start.
static bool is_of_later_build(struct search *search, int map) {
  struct stat file;
  return fstat(map, &file) == 0 &&
         file.st_ctim.tv_sec * G_USEC_PER_SEC + file.st_ctim.tv_nsec / 1000 >=
             proc_started_us(search->proc) &&
         file_differs(search);
}

static struct source_map *from_target(struct search *search, const char *path) {
  if (!g_path_is_absolute(path)) return NULL;
  int fd = proc_open_file(search->proc, path);
  if (fd < 0)
    return proc_has_file(search->proc, path)
               ? pass_over(search, path, "it is not a regular file that the program's user may read")
               : NULL;
  if (is_of_later_build(search, fd)) {
    close(fd);
    return pass_over(search, path,
                     "the script was built again after the program loaded it (--source-maps can name a "
                     "folder with the earlier map)");
  }
  g_autofree char *folder = g_path_get_dirname(path);
  return from_file(search, fd, path, folder);
}

// Tries ever shorter tails of the path under the folder: srv/dist/app.js.map, dist/app.js.map, app.js.map.
static struct source_map *from_folder(struct search *search, const char *folder, const char *wanted) {
  // The process chose the name, and once it is canonical no ".." is left to lead out of the folder.
  g_autofree char *path = g_canonicalize_filename(wanted, "/");
  g_autofree char *origin = g_path_get_dirname(path);
  struct source_map *map = NULL;
  for (const char *tail = path; tail && !map; tail = strchr(tail + 1, '/')) {
    g_autofree char *candidate = g_strconcat(folder, tail, NULL);
    if (g_file_test(candidate, G_FILE_TEST_IS_REGULAR))
      map = from_file(search, open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK), candidate, origin);
  }
  return map;
}

static char *declared_path(const char *url, const char *folder) {
  if (!url || strlen(url) >= PATH_MAX || g_str_has_prefix(url, "data:")) return NULL;
  g_autofree char *bare = g_strndup(url, strcspn(url, "?#"));
  return source_url_to_path(bare, folder);
}

struct source_map *source_map_search(struct proc *proc, const struct running_script *script,
                                     const char *const *folders, char **note) {
  struct search search = {proc, script, NULL};
  char *url = script->map_url;
  g_autofree char *folder = g_path_get_dirname(script->path);
  g_autofree char *declared = declared_path(url, folder);
  g_autofree char *beside = g_strconcat(script->path, ".map", NULL);
  struct source_map *map = url && g_str_has_prefix(url, "data:") ? from_data_url(&search, url, folder) : NULL;
  if (!map && declared) map = from_target(&search, declared);
  if (!map && g_strcmp0(declared, beside) != 0) map = from_target(&search, beside);
  for (; folders && *folders && !map; folders++) {
    if (declared && g_str_has_suffix(declared, ".map")) map = from_folder(&search, *folders, declared);
    if (!map) map = from_folder(&search, *folders, beside);
  }
  if (map) g_clear_pointer(&search.note, g_free);
  *note = search.note;
  return map;
}
